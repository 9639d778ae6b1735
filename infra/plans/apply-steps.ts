import { isSameJson } from '../../gateway/http/merge-patch.ts';
import { audienceBody } from '../../shared/audiences/audience.ts';
import { InputError } from '../../shared/input-error.ts';
import type { JsonObject } from '../../shared/json.ts';
import { liveTagBody } from '../../shared/live-tags/live-tag.ts';
import { fenceBody } from '../../shared/model/fence.ts';
import type { Plan } from '../../shared/model/plan.ts';
import { scenarioBody } from '../../shared/model/scenario.ts';
import { sourceBody } from '../../shared/model/source.ts';
import { subscriptionShape } from '../../shared/model/subscription.ts';
import { withSpellingOf } from '../../shared/sources/country-prefix.ts';
import { type ApiClient, ApiError } from '../client/api-client.ts';
import { patchBetween } from './apply-diff.ts';
import { planError } from './read-plan.ts';

export type Owner = 'admin' | 'subscriber';

interface Part {
  name: keyof Plan;
  owner: Owner;
  /** A body's keys. The API's answer has more. */
  keys: readonly string[];
  /** What cannot change once the item exists. */
  fixedKey?: string;
  /** Whether an edit may have to drop state. */
  hasState?: boolean;
}

/** Each may name only those before it. */
const PARTS: readonly Part[] = [
  {
    name: 'sources',
    owner: 'admin',
    keys: Object.keys(sourceBody.shape),
    fixedKey: 'startFrom',
    hasState: true,
  },
  {
    name: 'liveTags',
    owner: 'admin',
    hasState: true,
    keys: liveTagBody.options.flatMap(({ shape }) => Object.keys(shape)),
  },
  {
    name: 'scenarios',
    hasState: true,
    owner: 'admin',
    keys: scenarioBody.options.flatMap(({ shape }) => Object.keys(shape)),
  },
  { name: 'fences', owner: 'subscriber', keys: Object.keys(fenceBody.shape) },
  { name: 'audiences', owner: 'subscriber', keys: Object.keys(audienceBody.shape) },
  { name: 'subscriptions', owner: 'subscriber', keys: Object.keys(subscriptionShape), fixedKey: 'scenario' },
];

const hasState = (part: keyof Plan): boolean => PARTS.some((each) => each.name === part && each.hasState);

const pathOf = (part: keyof Plan, id: string): string =>
  `/v1/${part === 'liveTags' ? 'live-tags' : part}/${encodeURIComponent(id)}`;

/** One item of a plan, beside what the gateway has under its id. */
export interface Step {
  file: string;
  part: keyof Plan;
  id: string;
  api: ApiClient;
  wanted: JsonObject;
  current: JsonObject | undefined;
  /** Of `current`. */
  etag: string | undefined;
  /** The state that taking the step would drop, in the gateway's words. */
  drops: string[];
}

export const isChange = ({ current, wanted }: Step): boolean => !isSameJson(current, wanted);

async function dropsOf({ part, id, api, current, wanted }: Omit<Step, 'drops'>): Promise<string[]> {
  if (!hasState(part) || current === undefined || isSameJson(current, wanted)) return [];
  const edit = { of: part, id, body: wanted };
  return (await api.call<{ drops: string[] }>('POST', '/v1/edit-tests', edit)).drops;
}

/** Reads the gateway's side of every item, and changes nothing. */
export async function readSteps(
  file: string,
  plan: Plan,
  apiOf: (owner: Owner) => ApiClient,
): Promise<Step[]> {
  const steps: Step[] = [];
  for (const { name: part, owner, keys } of PARTS) {
    const bodyOf = (item: object): JsonObject =>
      Object.fromEntries(Object.entries(item).filter(([key]) => keys.includes(key)));
    for (const [id, item] of Object.entries(plan[part])) {
      if ((item.id ?? id) !== id) {
        throw planError(file, [
          { path: [part, id, 'id'], message: 'differs from the name that it stands under' },
        ]);
      }
      const api = apiOf(owner);
      const { answer, etag } = (await api.findTagged<JsonObject>(pathOf(part, id))) ?? {};
      // As the gateway will store it, or a plan that names no spelling would always differ.
      const wanted = bodyOf(part === 'sources' && answer ? withSpellingOf(item, [answer]) : item);
      const step = { file, part, id, api, wanted, current: answer && bodyOf(answer), etag };
      steps.push({ ...step, drops: await dropsOf(step) });
    }
  }
  return steps;
}

/** Refuses an edit that the gateway never accepts, so that it is known before anything has changed. */
export function checkStep({ file, part, id, current, wanted }: Step): void {
  const key = PARTS.find(({ name }) => name === part)?.fixedKey;
  if (key === undefined || current === undefined || current[key] === wanted[key]) return;
  const message = `cannot change from ${JSON.stringify(current[key])}: delete "${id}" first, or use another id`;
  throw planError(file, [{ path: [part, id, key], message }]);
}

/** Names all the state that these steps would drop, so that one run shows what `--force` would agree to. */
export function refuseDrops(steps: readonly Step[]): void {
  const lines = steps.flatMap(({ file, part, id, drops }) =>
    drops.map((drop) => planError(file, [{ path: [part, id], message: `would drop ${drop}` }]).message),
  );
  if (lines.length > 0)
    throw new InputError([...lines, 'Nothing was changed. To go ahead, add --force.'].join('\n'));
}

/** Returns the gateway's warnings. It is refused if the item is not as it was read. */
export async function takeStep(
  { part, id, api, current, etag, wanted }: Step,
  isForced = false,
): Promise<string[]> {
  const conditions = etag === undefined ? { 'if-none-match': '*' } : { 'if-match': etag };
  const query = isForced && hasState(part) ? '?force=true' : '';
  const call = (method: string, path: string, body: object): Promise<string[]> =>
    api.call<{ warnings?: string[] }>(method, path, body, conditions).then(({ warnings = [] }) => warnings);
  if (part !== 'subscriptions') return call('PUT', pathOf(part, id) + query, wanted);
  if (current === undefined) return call('POST', `/v1/${part}`, { id, ...wanted });
  return call('PATCH', `/v1/${part}/${id}`, patchBetween(current, wanted));
}

/** The gateway's refusal of a step, with the file and the place in it. */
export function describeRefusal({ file, part, id }: Step, { problem, message }: ApiError): string {
  const cause =
    problem.code === 'precondition-failed'
      ? 'someone else changed it during this run: run it again'
      : message;
  const errors = problem.errors?.length ? problem.errors : [{ path: '', message: cause }];
  const placed = errors.map((error) => ({ ...error, path: [part, id, error.path].filter(Boolean) }));
  return planError(file, placed).message;
}

export const isRefusal = (error: unknown): error is ApiError => error instanceof ApiError && !error.isPassing;

export const inOrderOfParts = (steps: readonly Step[]): Step[] =>
  PARTS.flatMap(({ name }) => steps.filter(({ part }) => part === name));
