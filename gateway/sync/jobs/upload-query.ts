/** Parts of the uploads' queries. The command line takes its options from the same declarations. */
import { z } from 'zod';
import { name, reportInputError } from '../../../shared/model/primitives.ts';
import { checkEncoding } from '../../../shared/tables/text-file.ts';

export const columnName = z.string().trim().normalize().pipe(name);

/** A parameter that may be given several times. */
export function repeatable<Item extends z.ZodType>(item: Item): z.ZodUnion<[Item, z.ZodArray<Item>]> {
  return z.union([item, z.array(item)]);
}

export const fileQuery = {
  encoding: z
    .string()
    .superRefine((encoding, context) => reportInputError(context, () => checkEncoding(encoding)))
    .optional()
    .describe('Of a text file that is not UTF-8 and has no byte-order mark, such as `gb18030`'),
  delimiter: z
    .string()
    .regex(/^[^"\r\n]$/, 'must be one character, and not a quote or a line end')
    .optional()
    .describe('If not a comma, tab, semicolon or bar'),
  decimalMark: z
    .enum(['point', 'comma'])
    .optional()
    .describe('If the numbers do not show it. The other mark then groups thousands'),
};

export const forceQuery = {
  force: z
    .enum(['true', 'false'])
    .default('false')
    .describe('Goes on although much would be lost, as if the file were cut short'),
};
