import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { openStore } from '../../shared/storage/open-store.ts';
import { Workspace } from '../workspace.ts';
import { Spool } from './spool.ts';

const GOLDEN = join(import.meta.dirname, '../../test/golden');
const scratchFolder = mkdtempSync(join(tmpdir(), 'weir-archive-'));
afterAll(() => rmSync(scratchFolder, { recursive: true }));

const place = {
  topic: 'signalling',
  partition: 3,
  record_offset: 2 ** 40,
  subject: '0浙1',
  time_ms: 1_777_629_600_000,
};
const ROWS = {
  events: {
    ...place,
    shard: 1,
    cell: 'pier',
    lon: 120.5,
    lat: null,
    fields: '{"rat":"5G"}',
    epoch: 2,
    line: 0,
    late_at_ms: null,
  },
  matches: {
    ...place,
    subscriber: 'shop',
    subscription: 'stay',
    scenario: 'dwell',
    id: 'ab',
    fence: null,
    data: '{}',
    delivered_at_ms: 7,
  },
};

const contextOn = (folder) => ({
  queryMemoryMb: 1024,
  scratchFolder,
  signal: new AbortController().signal,
  store: openStore(folder),
  db: { query: async () => [] },
});

const read = (folder, table, keys) =>
  Workspace.use(contextOn(folder), async (workspace) => {
    await workspace.loadFiles(table, keys);
    return workspace.rows(`FROM ${table}`);
  });

it.each(Object.keys(ROWS))(
  'a file of %s opens whole, as written now and as version 1 wrote it',
  async (table) => {
    const context = contextOn(join(scratchFolder, 'store'));
    const keys = await Workspace.use(context, async (workspace) => {
      const spool = new Spool(table, workspace);
      spool.add(9, ROWS[table]);
      await spool.flush();
      return spool.writeDrafts(context);
    });
    expect(keys).toEqual([expect.stringMatching(`^archive/v1/${table}/9/2026-05-01-10/`)]);
    expect(await read(join(scratchFolder, 'store'), table, keys)).toEqual([ROWS[table]]);
    expect(await read(GOLDEN, table, [`archive/v1/${table}.parquet`])).toEqual([ROWS[table]]);
  },
);

it('refuses a newer version', async () => {
  await expect(read(GOLDEN, 'events', ['archive/v2/events.parquet'])).rejects.toThrow(/upgrade/i);
});
