import { z } from 'zod';
import { areaBody } from './fence.ts';
import { distinctList, id, name, pattern, timeZone } from './primitives.ts';
import type { Source } from './source.ts';

const everything = z.literal('*');

export const grantsBody = z.strictObject({
  scenarios: z.union([everything, distinctList(id, 10_000)]).default([]),
  tags: z.union([everything, distinctList(name.normalize(), 10_000)]).default([]),
  fields: z.union([everything, distinctList(name, 10_000)]).default('*'),
  subjectIds: z.enum(['pseudonym', 'plain']).default('pseudonym'),
  scope: pattern.optional(),
  area: areaBody.optional(),
  minFenceCells: z.int().min(0).optional(),
  optOutExempt: z
    .boolean()
    .optional()
    .describe('For emergency services: its matches include those who opted out'),
});
export type Grants = z.infer<typeof grantsBody>;

export const ALL_GRANTS: Grants = { scenarios: '*', tags: '*', fields: '*', subjectIds: 'plain' };

const limit = z.int().min(0).nullable().optional();

export const quotasBody = z.strictObject({
  subscriptions: limit,
  fences: limit,
  audiences: limit,
  topics: limit,
  requestsPerMinute: limit,
  matchesPerDay: limit,
  timeZone: timeZone.optional().describe('Whose midnight turns the day of `matchesPerDay`; UTC by default'),
});
export type Quotas = z.infer<typeof quotasBody>;

export function isGranted(granted: '*' | readonly string[], item: string): boolean {
  return granted === '*' || granted.includes(item);
}

/** The event fields that a subscriber may see and filter on. */
export function grantedFields(source: Source, grants: Grants): string[] {
  // A `json` field that holds the subject's field, as "user" holds "user.msisdn", reveals it just as well.
  const reveals = (field: string): boolean =>
    [source.subject, ...source.identifying].some(
      (secret) => secret === field || secret.startsWith(`${field}.`) || field.startsWith(`${secret}.`),
    );
  return Object.keys(source.fields).filter(
    (field) => isGranted(grants.fields, field) && (grants.subjectIds === 'plain' || !reveals(field)),
  );
}
