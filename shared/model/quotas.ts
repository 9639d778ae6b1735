/** Which quotas hold for a subscriber, and what it is told when it goes past one. */
import type { Quotas } from './subscriber.ts';

export type QuotaName = Exclude<keyof Quotas, 'timeZone'>;

/** `matchesPerDay` has none: it protects no other subscriber, as a match costs more to hold than to send. */
export const BUILT_IN_QUOTAS = {
  subscriptions: 10_000,
  fences: 10_000,
  audiences: 10_000,
  topics: 100,
  fenceCover: 12,
  fenceOverlap: 200,
  fenceUses: 100_000,
  fenceVertices: 2_000_000,
  filterBytes: 3_000_000,
  unindexedTests: 500,
  cooldownCover: 200,
  broadcastCover: 5,
  audienceMembers: 20_000_000,
  requestsPerMinute: 30_000,
  matchesPerSecond: 5000,
} as const satisfies Record<Exclude<QuotaName, 'matchesPerDay'>, number>;

export const QUOTA_NAMES = [...Object.keys(BUILT_IN_QUOTAS), 'matchesPerDay'] as QuotaName[];

export interface QuotaLayers {
  /** False for a subscriber of 0.1.0, which had no limit where an admin had set none. */
  builtInQuotas: boolean;
  defaults: Quotas;
  overrides: Quotas;
}

/** Selects `QuotaLayers` from the tables `subscribers` and `cluster`. */
export const QUOTA_LAYER_COLUMNS = `built_in_quotas AS "builtInQuotas", quota_defaults AS defaults, quotas AS overrides`;

/** One that is missing is no limit. */
export function quotasInForce({ builtInQuotas, defaults, overrides }: QuotaLayers): Quotas {
  return { ...(builtInQuotas ? BUILT_IN_QUOTAS : {}), ...defaults, ...overrides };
}

const REMEDIES = {
  subscriptions: 'delete a subscription, as paused and ended ones count too',
  fences: 'delete a fence',
  audiences: 'delete an audience',
  topics: 'share a channel, or delete one with DELETE /v1/channels/{id}',
  fenceCover:
    'your fences in use would cover the cells too many times over. Use fewer or smaller fences, or let subscriptions share one',
  fenceOverlap:
    'too many of your fences in use would lie over one spot. Let subscriptions share a fence, or delete some that use one there',
  fenceUses: 'name fewer fences in your subscriptions, or join fences into one MultiPolygon',
  fenceVertices: 'simplify or delete fences. Each listed cell counts as a vertex',
  filterBytes:
    "shorten filters, or delete subscriptions. An audience's filter counts again for each subscription that names it",
  unindexedTests:
    'each event would meet too many tests that cannot be looked up, such as `exists`, `anything-but`, `none-of`, `$or`, exclusions, schedules and start times. Join such subscriptions, give each a value of its own to look for, or use smaller fences',
  cooldownCover:
    'each subject could hold too many cooldowns. Delete or join subscriptions that have `cooldownSeconds` or `oncePerSubject`, ended ones too, or use smaller fences',
  broadcastCover:
    'too many broadcasts could concern each subject at once. Turn off `includePresent` where it has done its work, delete or join such subscriptions, or use smaller fences',
  audienceMembers: 'delete or shorten a list',
} satisfies Partial<Record<QuotaName, string>>;

/** The quotas on what a subscriber has stored, as against those on a rate. */
export type StoredQuota = keyof typeof REMEDIES;

export interface Excess {
  quota: StoredQuota;
  limit: number;
  used: number;
  /** The use if the request were granted. */
  wanted: number;
}

export function describeExcess({ quota, limit, used, wanted }: Excess): string {
  return `the quota of ${quota} is ${limit}, and this would take its use from ${used} to ${wanted}: ${REMEDIES[quota]}. An admin can raise the quota`;
}
