import { z } from 'zod';
import { InputError } from '../input-error.ts';
import { checkPattern } from '../model/check-pattern.ts';
import { description, id, instant, name, pattern } from '../model/primitives.ts';
import type { Source } from '../model/source.ts';
import { ALL_GRANTS, grantedFields } from '../model/subscriber.ts';
import { didYouMean } from '../near-name.ts';
import type { TagType } from '../tags/tag-type.ts';

/** As a table's column would be read, so that one name has one spelling. */
export const liveTagName = name.refine(
  (text) => text === text.trim().normalize() && !/[\p{Cc}\p{Cs}]/u.test(text),
  'must be in composed form (NFC), with no control characters and no space at either end',
);

export const MAX_WINDOW_DAYS = 90;

const common = { description: description.optional(), source: id, where: pattern.optional() };
const windowed = {
  ...common,
  days: z
    .int()
    .min(1)
    .max(MAX_WINDOW_DAYS)
    .describe("Calendar days in the source's time zone, the match's own included"),
  since: instant.optional().describe('Earlier events are passed over, and left to a history table'),
};

export const liveTagBody = z.discriminatedUnion('kind', [
  z.strictObject({ ...common, kind: z.literal('last'), field: name }),
  z.strictObject({ ...windowed, kind: z.literal('count') }),
  z.strictObject({ ...windowed, kind: z.enum(['sum', 'min', 'max']), field: name }),
]);

export type LiveTag = z.infer<typeof liveTagBody>;
export type WindowTag = Exclude<LiveTag, { kind: 'last' }>;

/** Decimal amounts add up as people expect. */
function add(a: number, b: number): number {
  const sum = a + b;
  return Number.isInteger(sum) ? sum : Number(sum.toPrecision(15));
}

export const COMBINE: Record<WindowTag['kind'], (a: number, b: number) => number> = {
  count: add,
  sum: add,
  min: Math.min,
  max: Math.max,
};

/** Returns the tag's type, or throws an InputError if it does not fit its source. */
export function checkLiveTag(tag: LiveTag, source: Source): TagType {
  const fields = new Map(Object.entries(source.fields));
  checkPattern('where', tag.where, new Map([['event', fields]]));
  if (tag.kind === 'count') return 'number';
  const refuse = (cause: string): InputError => new InputError(`"${tag.field}" ${cause}`, ['field']);
  const type = fields.get(tag.field);
  if (type === undefined)
    throw refuse(`is not in the fields of "${tag.source}"${didYouMean(tag.field, fields.keys())}`);
  if (!grantedFields(source, { ...ALL_GRANTS, subjectIds: 'pseudonym' }).includes(tag.field)) {
    throw refuse('identifies its subject, and a tag would show it to those who have only pseudonyms');
  }
  if (type === 'number') return 'number';
  if (tag.kind !== 'last') throw refuse(`is a ${type} field, and ${tag.kind} needs a number`);
  if (type === 'json') throw refuse('is a json field, and a tag is text or a number');
  return 'string';
}
