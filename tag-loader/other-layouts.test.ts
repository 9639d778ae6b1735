import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { shardsOf } from '../shared/layout.ts';
import { encodeHistoryShard, openHistoryShard } from '../shared/live-tags/history-shard.ts';
import { KeyIndexBuilder } from '../shared/storage/key-index.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { cutFor, shardFile } from '../shared/storage/shard-files.ts';
import { hasWholeShards } from '../shared/storage/whole-files.ts';
import { mix32, shardOf, subjectOf, toSubjectKey } from '../shared/subject.ts';
import { narrowColumn } from '../shared/tags/narrow-column.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { openTagFile } from '../shared/tags/tag-file.ts';
import { countKept } from './audiences/count-kept.ts';
import { buildTagSet } from './build-tag-set.ts';
import { lostZerosBetween } from './lost-zeros.ts';

const FIRST = 2;
const scratch = mkdtempSync(join(tmpdir(), 'weir-layouts-'));
afterAll(() => rmSync(scratch, { recursive: true }));
const store = openStore(scratch);
let versions = 0;

const layout = (shardCount) => ({ shardCount, firstShardCount: FIRST });
/** The first layout's directory has no count, as those of 0.1.0 have none. */
const directoryFor = (shardCount) =>
  shardCount === FIRST ? `v${versions++}` : cutFor(`v${versions++}`, shardCount);

function build(rows, shardCount, options = {}) {
  const path = join(scratch, 'table.jsonl');
  writeFileSync(path, rows.map((row) => JSON.stringify(row)).join('\n'));
  const directory = directoryFor(shardCount);
  return buildTagSet(path, { key: 'id', firstShardCount: FIRST, store, directory, ...options });
}

const subjectAt = (i) =>
  [`139${String(i).padStart(8, '0')}`, `旅客-${i}`, mix32(i).toString(16).padStart(20, 'a')][i % 3];

/** A column of each encoding, and each lacks some subjects. */
function person(i) {
  const tags = {
    plan: ['gold', 'silver', '银'][i % 3],
    note: `a note of its own, ${i}`,
    age: 18 + (i % 60),
    price: [0.125, 1e12, -7][i % 3],
    score: Math.sqrt(i + 2) + 1e-9,
    apps: [`app-${i}`, 'mail'].slice(0, 1 + (i % 2)),
    slots: [i, i % 5].slice(0, 1 + (i % 2)),
  };
  return {
    id: subjectAt(i),
    ...Object.fromEntries(Object.entries(tags).filter((_, at) => mix32(i * 7 + at) % 5)),
  };
}
const people = (from, to) => Array.from({ length: to - from }, (_, i) => person(from + i));

/** What each shard of a layout finds, as rows of the table. */
async function readAs(set, shardCount) {
  const names = set.tags.map(({ name }) => name);
  const found = [];
  for (const shard of shardsOf(layout(shardCount))) {
    const opened = await openTagShard(store, set.directory, shard);
    await opened.keepColumns(names);
    const rows = new Map();
    for (let row = 0; row < opened.index.size; row++) {
      const key = opened.index.keyAt(row);
      const tags = names.map((name) => [name, opened.column(name).valueAt(opened.rowOf(key))]);
      rows.set(subjectOf(key), { id: subjectOf(key), ...Object.fromEntries(tags) });
    }
    expect(names.flatMap((name) => opened.column(name).valueAt(-1) ?? [])).toEqual([]);
    found.push(Object.fromEntries(rows));
  }
  return found;
}

function spread(rows, shardCount) {
  const shards = Array.from({ length: shardCount }, () => ({}));
  for (const row of rows) shards[shardOf(toSubjectKey(row.id), shardCount)][row.id] = row;
  return shards;
}

describe('a tag set', () => {
  it.each([
    [2, 8],
    [8, 32],
    [8, 2],
    [8, 8],
  ])('that is cut for %i shards gives each of %i its own subjects and no others', async (cut, read) => {
    const rows = people(0, 600);
    expect(await readAs(await build(rows, cut), read)).toEqual(spread(rows, read));
  });

  it('serves shards that have none of its subjects', async () => {
    const rows = people(0, 6);
    for (const [cut, read] of [
      [2, 32],
      [32, 2],
    ])
      expect(await readAs(await build(rows, cut), read)).toEqual(spread(rows, read));
  });

  it("leaves an heir none of the bytes of its siblings' values", async () => {
    const set = await build(people(0, 12_000), FIRST);
    const file = await openTagFile(store, set.directory, { ...layout(FIRST), index: 0 });
    const quarter = Uint32Array.from({ length: (await file.readIndex()).size / 4 }, (_, i) => i * 4);
    const bytesOf = ({ sections }) => sections.reduce((sum, { length }) => sum + length, 0);
    const kinds = new Set();
    for (const name of file.tags) {
      const column = await file.readColumn(name);
      kinds.add(column.encoding.kind);
      expect(bytesOf(await narrowColumn(column, quarter)), name).toBeLessThan(0.3 * bytesOf(column) + 32);
    }
    expect(kinds).toEqual(new Set(['texts', 'numbers', 'scaled', 'lists', 'doubles']));
  });

  it('keeps the rest through partial loads that are each cut for more shards', async () => {
    const first = await build(people(0, 300), FIRST);
    const aged = [...people(250, 300).map(({ id }) => ({ id, age: 99 })), ...people(300, 350)];
    const updated = await build(aged, 8, { partial: { mode: 'update', old: first } });
    const gone = people(0, 20).map(({ id }) => ({ id }));
    const last = await build(gone, 16, { partial: { mode: 'delete', old: updated } });

    const rows = people(20, 350).map((row, at) => (at >= 230 && at < 280 ? { ...row, age: 99 } : row));
    expect(last.subjects).toBe(rows.length);
    expect(await readAs(last, 16)).toEqual(spread(rows, 16));
  });

  it('is compared with a version that is cut for another count', async () => {
    const storage = { store, firstShardCount: FIRST };
    const ids = (from, lead) => Array.from({ length: 100 }, (_, i) => ({ id: `${lead}${from + i}`, a: 1 }));
    const old = (await build(ids(500, '0'), FIRST)).directory;
    const [moved, bare] = [await build(ids(530, '0'), 8), await build(ids(500, ''), 8)];
    expect(await countKept(storage, old, moved.directory)).toBe(70);
    expect(await lostZerosBetween(storage, old, moved.directory)).toEqual([]);
    expect(await lostZerosBetween(storage, old, bare.directory)).toEqual([
      expect.stringContaining('would become'),
    ]);

    expect(await hasWholeShards(storage, bare.directory)).toBe(true);
    await store.remove(shardFile(bare.directory, 7));
    expect(await hasWholeShards(storage, bare.directory)).toBe(false);
  });

  it('is refused if its files are not of the count that its name stands for', async () => {
    const set = await build(people(0, 10), FIRST);
    await expect(
      openTagShard(store, set.directory, { index: 0, shardCount: 8, firstShardCount: 4 }),
    ).rejects.toThrow('holds shard 0 of 2, not 0 of 4');
  });
});

describe("a live tag's history", () => {
  const runOf = (i) => Array.from({ length: 1 + (i % 3) }, (_, day) => [20_000 + day + i, i * 10 + day]);

  it.each([
    [2, 8],
    [8, 2],
  ])('that is cut for %i shards gives each of %i the days of its own subjects', async (cut, read) => {
    const rows = Array.from({ length: 300 }, (_, i) => ({ id: subjectAt(i), run: runOf(i) }));
    const directory = directoryFor(cut);
    for (const [shard, byId] of spread(rows, cut).entries()) {
      const own = Object.values(byId);
      const [builder, starts] = [new KeyIndexBuilder(own.length), new Uint32Array(own.length + 1)];
      for (const { id, run } of own) {
        const row = builder.add(toSubjectKey(id));
        starts[row + 1] = starts[row] + run.length;
      }
      const cells = own.flatMap(({ run }) => run);
      const days = Int32Array.from(cells, ([day]) => day);
      const values = Float64Array.from(cells, ([, value]) => value);
      await store.put(
        shardFile(directory, shard),
        encodeHistoryShard({ index: builder.finish(), starts, days, values }),
      );
    }

    for (const shard of shardsOf(layout(read))) {
      const { index, starts, days, values } = await openHistoryShard(store, directory, shard);
      const own = Object.values(spread(rows, read)[shard.index]);
      const found = own.map(({ id }) => {
        const row = index.rowOf(toSubjectKey(id));
        const run = [...days.subarray(starts[row], starts[row + 1])];
        return { id, run: run.map((day, at) => [day, values[starts[row] + at]]) };
      });
      expect(found).toEqual(own);
      expect([index.size, days.length]).toEqual([own.length, own.flatMap(({ run }) => run).length]);
    }
  });
});
