import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { literal } from '../workspace.ts';
import { PATTERN_MACROS, patternSql, pointerTo } from './pattern-sql.ts';

const [COMPOSED, DECOMPOSED] = ['caf\u00e9', 'cafe\u0301'];

test('texts compare in either Unicode form, caselessly by their capitals, and trimmed only under tags', async () => {
  const cases = [
    ['event', [COMPOSED], DECOMPOSED, true],
    ['event', [DECOMPOSED], COMPOSED, true],
    ['event', [{ prefix: 'cafe' }], DECOMPOSED, false],
    ['event', [{ wildcard: `*${DECOMPOSED}` }], `le ${COMPOSED}`, true],
    ['event', [{ 'none-of': [COMPOSED] }], DECOMPOSED, false],
    ['event', [{ 'equals-ignore-case': 'straße' }], 'STRASSE', true],
    ['event', [{ suffix: { 'equals-ignore-case': 'ος' } }], 'ΟΔΟΣ', true],
    ['event', ['gold '], 'gold', false],
    ['tags', ['gold '], 'gold', true],
    ['tags', [{ 'anything-but': 'gold ' }], 'gold', false],
    ['tags', [{ 'none-of': [{ 'equals-ignore-case': ' GOLD' }] }], 'gold', false],
    ['tags', [{ wildcard: 'gold ' }], 'gold', true],
    ['tags', [{ wildcard: 'g*d ' }], 'gold', false],
    ['tags', [{ prefix: 'gold ' }], 'gold', false],
  ];
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  await connection.run(PATTERN_MACROS);
  for (const [root, entries, value, passes] of cases) {
    const document = literal(JSON.stringify({ [root]: { a: value } }));
    const sql = patternSql(
      { [root]: { a: entries } },
      (path) => `json_extract(${document}, ${pointerTo(...path)})`,
    );
    expect(
      (await connection.runAndReadAll(`SELECT ${sql}`)).getRows(),
      JSON.stringify([root, entries]),
    ).toEqual([[passes]]);
  }
  connection.closeSync();
  instance.closeSync();
});
