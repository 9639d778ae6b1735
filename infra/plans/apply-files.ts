import { InputError } from '../../shared/input-error.ts';
import { CATALOGUE_FILES } from '../catalogue/catalogue.ts';
import { adminAccess, subscriberAccess } from '../client/access.ts';
import type { AccessOptions } from '../client/access-options.ts';
import type { ApiClient } from '../client/api-client.ts';
import { describeDifferences } from './apply-diff.ts';
import {
  checkStep,
  describeRefusal,
  inOrderOfParts,
  isChange,
  isRefusal,
  type Owner,
  readSteps,
  refuseDrops,
  type Step,
  takeStep,
} from './apply-steps.ts';
import { readPlan } from './read-plan.ts';

export interface ApplyOptions extends AccessOptions {
  catalogue?: boolean;
  diff?: boolean;
  dryRun?: boolean;
  force?: boolean;
}

export async function applyFiles(plans: readonly string[], options: ApplyOptions): Promise<void> {
  const files = options.catalogue ? [...CATALOGUE_FILES, ...plans] : plans;
  if (files.length === 0) throw new InputError('Name a plan, or give --catalogue.');
  const steps = await readAllSteps(files, options);
  const changes = steps.filter(isChange);
  for (const step of changes) checkStep(step);

  const isPreview = options.diff || options.dryRun;
  if (!isPreview && !options.force) refuseDrops(changes);
  if (isPreview) for (const step of changes) printStep(step);
  else await takeSteps(changes, options.force ?? false);

  const newCount = changes.filter(({ current }) => current === undefined).length;
  const [create, change] = isPreview ? ['to create', 'to change'] : ['created', 'changed'];
  console.log(
    `${newCount} ${create}, ${changes.length - newCount} ${change}, ${steps.length - changes.length} unchanged`,
  );
}

/** An item that two files have takes the later one's body, so that applying them again changes nothing. */
async function readAllSteps(files: readonly string[], options: AccessOptions): Promise<Step[]> {
  const clients: Partial<Record<Owner, ApiClient>> = {};
  const apiOf = (owner: Owner): ApiClient => {
    clients[owner] ??= owner === 'admin' ? adminAccess(options) : subscriberAccess(options).api;
    return clients[owner];
  };
  const steps = new Map<string, Step>();
  for (const file of files) {
    for (const step of await readSteps(file, await readPlan(file), apiOf)) {
      steps.set(`${step.part}.${step.id}`, step);
    }
  }
  return inOrderOfParts([...steps.values()]);
}

/**
 * An edit that would break what depends on it waits for the rest of the plan, which may remove the
 * dependence: a source can drop a field once its scenario no longer reads it.
 */
async function takeSteps(steps: readonly Step[], isForced: boolean): Promise<void> {
  const waiting = new Map<Step, string>();
  const stop = (...refusals: string[]): InputError =>
    new InputError([...waiting.values(), ...refusals].join('\n'));
  for (const step of steps) {
    try {
      const warnings = await takeStep(step, isForced);
      printStep(step);
      for (const warning of warnings) console.error(`warning: ${step.part}.${step.id}: ${warning}`);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (error.problem.code !== 'in-use') throw stop(describeRefusal(step, error));
      waiting.set(step, describeRefusal(step, error));
    }
  }
  if (waiting.size === 0) return;
  if (waiting.size === steps.length) throw stop();
  await takeSteps([...waiting.keys()], isForced);
}

function printStep({ part, id, current, wanted, drops }: Step): void {
  console.log(`${current ? '~' : '+'} ${part}.${id}`);
  for (const line of current ? describeDifferences(current, wanted) : []) console.log(`    ${line}`);
  for (const drop of drops) console.log(`    ! drops ${drop}`);
}
