/**
 * The kinds of scenario. A kind's settings, its params and all that other code needs to know of it stand here once.
 * Its tracker, its words in explain and its SQL stand in their own tables, which do not compile without it.
 */
import { z } from 'zod';
import { description, distinctList, id, name, pattern } from './primitives.ts';

export const TEN_YEARS_SECONDS = 3650 * 86_400;

/** Composed, as the names of tags are when they are loaded. */
export const tagName = name.normalize();

export const PARAMS = {
  fences: distinctList(id, 10_000).min(1),
  seconds: z.int().min(1).max(TEN_YEARS_SECONDS),
  value: z.union([z.number(), z.strictObject({ tag: tagName, times: z.number().default(1) })]),
};
const { fences, seconds, value } = PARAMS;

interface Traits {
  /** It fires on visits to fences, which belong to the source and the fence, and not to the scenario. */
  isVisit: boolean;
  takesIncludePresent: boolean;
  /** What the scenario itself keeps of each subject, in words for whoever must agree to drop it. */
  state: string | undefined;
  /** When its source's topics must be read: while it exists, while it has any subscription, or only for a running one. */
  readsWhile: 'defined' | 'subscribed' | 'running';
  /** Its `field` must be a number. */
  followsNumber: boolean;
  /** It compares each reading with the one before, however old that is. */
  comparesReadings: boolean;
}

function declareKind<const Kind extends string, Settings extends z.ZodRawShape, const Own extends Traits>(
  kind: Kind,
  { settings, params, ...traits }: { settings: Settings; params: Partial<typeof PARAMS> } & Own,
) {
  const common = { description: description.optional(), source: id, filter: pattern.optional() };
  return {
    ...traits,
    body: z.strictObject({ ...common, kind: z.literal(kind), ...settings }),
    params: z.strictObject(params),
  };
}

const where = pattern.optional();
const OF_VISITS = {
  settings: {},
  isVisit: true,
  state: undefined,
  readsWhile: 'subscribed',
  followsNumber: false,
  comparesReadings: false,
} as const;

export const KINDS = {
  enter: declareKind('enter', { ...OF_VISITS, params: { fences }, takesIncludePresent: true }),
  dwell: declareKind('dwell', { ...OF_VISITS, params: { fences, seconds }, takesIncludePresent: true }),
  exit: declareKind('exit', { ...OF_VISITS, params: { fences }, takesIncludePresent: false }),
  event: declareKind('event', {
    settings: { where },
    params: {},
    isVisit: false,
    takesIncludePresent: false,
    state: undefined,
    readsWhile: 'running',
    followsNumber: false,
    comparesReadings: false,
  }),
  change: declareKind('change', {
    settings: { where, field: name, fireOnFirst: z.boolean().default(false) },
    params: {},
    isVisit: false,
    takesIncludePresent: false,
    state: 'previous values',
    readsWhile: 'defined',
    followsNumber: false,
    comparesReadings: true,
  }),
  threshold: declareKind('threshold', {
    settings: { where, field: name, direction: z.enum(['above', 'below']) },
    params: { value },
    isVisit: false,
    takesIncludePresent: true,
    state: 'last readings',
    readsWhile: 'defined',
    followsNumber: true,
    comparesReadings: true,
  }),
  total: declareKind('total', {
    settings: { where, field: name.optional(), period: z.enum(['day', 'month']) },
    params: { value },
    isVisit: false,
    takesIncludePresent: false,
    state: 'sums',
    readsWhile: 'defined',
    followsNumber: true,
    comparesReadings: false,
  }),
  absence: declareKind('absence', {
    settings: { where },
    params: { seconds },
    isVisit: false,
    takesIncludePresent: false,
    state: 'running silences',
    readsWhile: 'subscribed',
    followsNumber: false,
    comparesReadings: false,
  }),
};
