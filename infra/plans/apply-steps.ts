import { isSameJson } from '../../gateway/http/merge-patch.ts';
import { audienceBody } from '../../shared/audiences/audience.ts';
import type { JsonObject } from '../../shared/json.ts';
import { liveTagBody } from '../../shared/live-tags/live-tag.ts';
import { fenceBody } from '../../shared/model/fence.ts';
import type { Plan } from '../../shared/model/plan.ts';
import { scenarioBody } from '../../shared/model/scenario.ts';
import { sourceBody } from '../../shared/model/source.ts';
import { subscriptionShape } from '../../shared/model/subscription.ts';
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
}

/** Each may name only those before it. */
const PARTS: readonly Part[] = [
  { name: 'sources', owner: 'admin', keys: Object.keys(sourceBody.shape), fixedKey: 'startFrom' },
  { name: 'liveTags', owner: 'admin', keys: liveTagBody.options.flatMap(({ shape }) => Object.keys(shape)) },
  {
    name: 'scenarios',
    owner: 'admin',
    keys: scenarioBody.options.flatMap(({ shape }) => Object.keys(shape)),
  },
  { name: 'fences', owner: 'subscriber', keys: Object.keys(fenceBody.shape) },
  { name: 'audiences', owner: 'subscriber', keys: Object.keys(audienceBody.shape) },
  { name: 'subscriptions', owner: 'subscriber', keys: Object.keys(subscriptionShape), fixedKey: 'scenario' },
];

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
}

export const isChange = ({ current, wanted }: Step): boolean => !isSameJson(current, wanted);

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
      const answer = await api.find<JsonObject>(pathOf(part, id));
      steps.push({ file, part, id, api, wanted: bodyOf(item), current: answer && bodyOf(answer) });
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

/** Returns the gateway's warnings. */
export async function takeStep({ part, id, api, current, wanted }: Step): Promise<string[]> {
  const call = (method: string, path: string, body: object): Promise<string[]> =>
    api.call<{ warnings?: string[] }>(method, path, body).then(({ warnings = [] }) => warnings);
  if (part !== 'subscriptions') return call('PUT', pathOf(part, id), wanted);
  if (current === undefined) return call('POST', `/v1/${part}`, { id, ...wanted });
  return call('PATCH', `/v1/${part}/${id}`, patchBetween(current, wanted));
}

/** The gateway's refusal of a step, with the file and the place in it. */
export function describeRefusal({ file, part, id }: Step, { problem, message }: ApiError): string {
  const errors = problem.errors?.length ? problem.errors : [{ path: '', message }];
  const placed = errors.map((error) => ({ ...error, path: [part, id, error.path].filter(Boolean) }));
  return planError(file, placed).message;
}

export const isRefusal = (error: unknown): error is ApiError => error instanceof ApiError && !error.isPassing;

export const inOrderOfParts = (steps: readonly Step[]): Step[] =>
  PARTS.flatMap(({ name }) => steps.filter(({ part }) => part === name));
