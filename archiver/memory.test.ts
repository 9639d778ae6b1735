import { tmpdir } from 'node:os';
import { expect, test } from 'vitest';
import { isOutOfMemory, planMemory, withEnoughMemory } from './memory.ts';
import { rowPieces, subjectSlices } from './pieces.ts';
import { Workspace } from './workspace.ts';

const contextOf = (queryMemoryMb, totalMb) => ({
  settings: { WEIR_ARCHIVE_MEMORY_MB: totalMb },
  queryMemoryMb,
  scratchFolder: tmpdir(),
  signal: new AbortController().signal,
});

test.each([
  [1024, 2],
  [2048, 3],
  [4096, 6],
  [65_536, 8],
])('%i MB makes %i places, and DuckDB gets about half of it in all', (totalMb, places) => {
  const { placeCount, placeMb, placeQueryMb, ownQueryMb } = planMemory(totalMb);
  expect(placeCount).toBe(places);
  expect(placeCount * placeMb).toBeLessThanOrEqual(0.75 * totalMb);
  expect(placeCount * placeQueryMb + 2 * ownQueryMb).toBeLessThan(0.55 * totalMb);
});

test('work that DuckDB cannot spill is begun again with more, but never with more than the setting', async () => {
  const work = (context) =>
    Workspace.use(context, (workspace) =>
      workspace.rows('SELECT len(list(range)) AS count FROM range(2000000)'),
    );
  expect(await withEnoughMemory(contextOf(4, 1024), work)).toEqual([{ count: 2_000_000 }]);
  await expect(withEnoughMemory(contextOf(4, 8), work)).rejects.toSatisfy(isOutOfMemory);
});

test('pieces hold each row once, and each subject whole', () =>
  Workspace.use(contextOf(100, 1024), async (workspace) => {
    await workspace.run(`CREATE TABLE rows AS
      SELECT (range // 2)::VARCHAR AS subject, CASE WHEN range < 3000 THEN range // 1000 ELSE 3 END AS shard FROM range(250000)`);
    for (const pieces of [
      await rowPieces(workspace, ['rows'], 100_000),
      await subjectSlices(workspace, 'rows', 'true'),
    ]) {
      const counts = await workspace.rows(
        pieces
          .map(
            (piece) =>
              `SELECT count(*) AS rows, count(DISTINCT subject) AS subjects FROM rows WHERE ${piece}`,
          )
          .join(' UNION ALL '),
      );
      const total = (column) => counts.reduce((sum, row) => sum + row[column], 0);
      expect([total('rows'), total('subjects')]).toEqual([250_000, 125_000]);
      expect(Math.max(...counts.map(({ rows }) => rows))).toBeLessThan(130_000);
    }
  }));

test('a row of many megabytes is loaded whole', () =>
  Workspace.use(contextOf(200, 1024), async (workspace) => {
    await workspace.loadRows('wide', { text: 'VARCHAR' }, [{ text: 'a' }, { text: '杭'.repeat(3_000_000) }]);
    expect(await workspace.rows('SELECT max(length(text)) AS most FROM wide')).toEqual([{ most: 3_000_000 }]);
  }));
