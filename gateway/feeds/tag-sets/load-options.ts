import { z } from 'zod';
import { InputError } from '../../../shared/input-error.ts';
import type { LoadMode, TagLoadParams } from '../../../shared/jobs/job.ts';
import type { TagType } from '../../../shared/tags/tag-type.ts';
import { columnName, fileQuery, repeatable } from '../../sync/jobs/upload-query.ts';
import { countryPrefixOf, countryPrefixQuery } from './country-prefix.ts';

const columnNames = repeatable(columnName).default([]);

/** How to read a table of tags: an upload's query, and part of a watch. */
export const tableOptions = z.strictObject({
  key: columnName.describe('The column of subjects'),
  text: columnNames.describe('A column that is text, even if it holds only numbers. May be repeated'),
  number: columnNames.describe('A column that must hold only numbers. May be repeated'),
  list: columnNames.describe('A column whose cells are lists of texts. May be repeated'),
  numberList: columnNames.describe('A column whose cells are lists of numbers. May be repeated'),
  separator: z
    .string()
    .min(1)
    .max(8)
    .optional()
    .describe("Between a list's values, unless it is a JSON array"),
  missing: repeatable(z.string().trim().max(64))
    .optional()
    .describe('A text that stands for no value, in place of the usual ones among texts. May be repeated'),
  ...fileQuery,
  ...countryPrefixQuery,
});

type TableOptions = z.infer<typeof tableOptions>;

const DECLARATIONS = [
  ['text', 'string'],
  ['number', 'number'],
  ['list', 'string[]'],
  ['numberList', 'number[]'],
] as const;

function declaredTypes(options: TableOptions): [string, TagType][] {
  const types = new Map<string, TagType>();
  for (const [option, type] of DECLARATIONS) {
    for (const name of [options[option]].flat()) {
      if ((types.get(name) ?? type) !== type)
        throw new InputError(`"${name}" is declared with two types`, [option]);
      types.set(name, type);
    }
  }
  return [...types];
}

export function loadParams(options: TableOptions, mode: LoadMode, force: boolean): TagLoadParams {
  const { text, number, list, numberList, missing, countryCode, nationalLength, ...reading } = options;
  return {
    ...reading,
    missing: missing === undefined ? undefined : [missing].flat(),
    types: declaredTypes(options),
    countryPrefix: countryPrefixOf(options),
    mode,
    force,
  };
}
