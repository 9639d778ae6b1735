import { z } from 'zod';
import { parseFilter } from '../filter/parse-pattern.ts';
import { InputError } from '../input-error.ts';
import { isJsonObject, type JsonObject } from '../json.ts';
import { flawOfZone } from '../time/zone-name.ts';

export const id = z
  .string()
  .regex(/^[a-z0-9][a-z0-9-]{0,62}$/, 'must be 1 to 63 of a-z, 0-9 and "-", and not start with "-"');

/** A field, column or tag, as the user's data names it. */
export const name = z.string().min(1).max(256);

/** RFC 3339 allows a space for the T, and PyYAML writes one. */
export const instant = z
  .string()
  .overwrite((text) => text.replace(/^(\d{4}-\d\d-\d\d) /, '$1T'))
  .check(
    z.iso.datetime({
      offset: true,
      error: 'must be an ISO 8601 time with an offset, such as 2026-05-01T08:00:00+08:00',
    }),
  );

export const timeZone = z.string().superRefine((zone, context) => {
  const message = flawOfZone(zone);
  if (message !== undefined) context.addIssue({ code: 'custom', message });
});

export const description = z.string().max(1000);

export function distinctList<Item extends z.ZodType>(item: Item, maxLength: number): z.ZodArray<Item> {
  return z
    .array(item)
    .max(maxLength)
    .refine((items) => new Set(items).size === items.length, 'must not name the same thing twice');
}

/** Turns an InputError from `check` into an issue of the schema that is being refined. */
export function reportInputError(context: z.RefinementCtx, check: () => void): void {
  try {
    check();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    context.addIssue({ code: 'custom', message: error.message, path: [...error.path] });
  }
}

/** Passed through untouched, not rebuilt key by key, so that no key of the user's is lost. */
export const pattern = z
  .unknown()
  .superRefine((value, context) => {
    if (!isJsonObject(value)) context.addIssue({ code: 'custom', message: 'must be an object' });
    else if (Object.keys(value).length > 0) reportInputError(context, () => parseFilter(value));
  })
  .meta({ type: 'object', description: 'An EventBridge event pattern' }) as z.ZodType<JsonObject, JsonObject>;
