import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { KINDS } from '../../shared/model/kinds.ts';
import {
  CASE_PLAN,
  CATALOGUE,
  CELLS,
  EXPECTED,
  FAMILY_SIZES,
  RECORDS,
  TAGS,
} from '../../test/support/catalogue-cases.ts';
import { replayedFromMemory } from '../../test/support/replay-files.ts';

const ids = Object.keys(CATALOGUE.scenarios);

describe('the catalogue', () => {
  let matches;
  beforeAll(async () => {
    matches = await replayedFromMemory({ ...CATALOGUE, ...CASE_PLAN }, RECORDS, { cells: CELLS, tags: TAGS });
  });

  it('has three families, distinct ids and every kind', () => {
    expect(FAMILY_SIZES).toEqual([14, 6, 8]);
    expect(ids).toHaveLength(28);
    const kinds = Object.values(CATALOGUE.scenarios).map(({ kind }) => kind);
    expect(new Set(kinds)).toEqual(new Set(Object.keys(KINDS)));
  });

  it.each(ids)('%s fires where it should, and nowhere else', (id) => {
    expect(EXPECTED[id]?.length, 'every entry needs a case').toBeGreaterThan(0);
    const own = matches.filter(({ data }) => data.subscription === id);
    expect(own.map(({ type, subject, time, data }) => ({ type, subject, time, data }))).toEqual(EXPECTED[id]);
  });

  it('is listed in the manual, with its descriptions', () => {
    // The formatter pads a table's cells.
    const page = readFileSync(new URL('../../docs/scenarios.md', import.meta.url), 'utf8').replace(
      / +/g,
      ' ',
    );
    for (const [id, { source, kind, description }] of Object.entries(CATALOGUE.scenarios)) {
      expect(page).toContain(`| \`${id}\` | ${source} | ${kind} | ${description} |`);
    }
  });
});
