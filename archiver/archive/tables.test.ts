import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { Event } from '../../matcher/core/events/event.ts';
import { EventFields } from '../../matcher/core/events/event-fields.ts';
import { Station } from '../../matcher/core/events/station.ts';
import { openStore } from '../../shared/storage/open-store.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { seeded } from '../../test/support/seeded.ts';
import { Workspace } from '../workspace.ts';
import { EventSpool } from './event-spool.ts';
import { writeDrafts } from './files.ts';
import { MatchSpool } from './match-spool.ts';

const GOLDEN = join(import.meta.dirname, '../../test/golden');
const scratchFolder = mkdtempSync(join(tmpdir(), 'weir-archive-'));
const STORE = join(scratchFolder, 'store');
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

function eventOf({ subject, time_ms, cell, lon, lat, fields, topic, partition, epoch, record_offset }) {
  return Object.assign(new Event(), {
    subject: toSubjectKey(subject),
    timeMs: time_ms,
    station: cell === null ? null : new Station(cell),
    lon: lon ?? Number.NaN,
    lat: lat ?? Number.NaN,
    fields: new EventFields(fields),
    lane: { topic, partition, epoch },
    offset: record_offset,
  });
}

/** Returns the keys of the files that one round makes of these rows. */
function archive(table, rows, sourceSerialOf = () => 9) {
  const context = contextOn(STORE);
  return Workspace.use(context, async (workspace) => {
    const spool = await (table === 'events' ? EventSpool : MatchSpool).open(workspace);
    for (const row of rows) {
      const [sourceSerial, { shard, line, late_at_ms: lateAtMs }] = [sourceSerialOf(row), row];
      if (table === 'events') spool.add(eventOf(row), { sourceSerial, shard, line, lateAtMs });
      else spool.add(sourceSerial, row);
    }
    return writeDrafts(context, workspace, { table, archivedAt: new Date() }, spool.finish());
  });
}

it.each(Object.keys(ROWS))(
  'a file of %s opens whole, as written now and as version 1 wrote it',
  async (table) => {
    const keys = await archive(table, [ROWS[table]]);
    expect(keys).toEqual([expect.stringMatching(`^archive/v1/${table}/9/2026-05-01-10/`)]);
    expect(await read(STORE, table, keys)).toEqual([ROWS[table]]);
    expect(await read(GOLDEN, table, [`archive/v1/${table}.parquet`])).toEqual([ROWS[table]]);
  },
);

it.each([2048, 5000])(
  '%i events of every kind are kept exactly, in a file for each source and hour',
  async (count) => {
    const random = seeded(count);
    const rows = Array.from({ length: count }, (_, index) => {
      const isPoint = random.chance(0.3);
      return {
        ...ROWS.events,
        shard: index >> 10,
        subject: random.pick([
          '0571',
          '+8613800000001',
          '999999999999999',
          ...['0', '00', '5', '10', '+0', '+007', '+999999999999999'],
          '+',
          'a\0b',
          '1234567890123456',
          '浙',
        ]),
        time_ms: place.time_ms + random.below(7_200_000),
        cell: isPoint ? null : random.pick([null, '', '1-2', `c${index}`]),
        lon: isPoint ? random.pick([0, -179.123456789]) : null,
        lat: isPoint ? 30.1 : null,
        fields: random.pick(['{}', `{"n":${index}}`, '{"half":"\\ud800"}']),
        partition: random.below(2),
        record_offset: 2 ** 52 + index,
        line: random.below(3),
        late_at_ms: random.pick([null, place.time_ms]),
      };
    });
    const keys = await archive('events', rows, ({ partition }) => 7 + partition);
    expect(keys).toHaveLength(4);
    expect((await read(STORE, 'events', keys)).sort((a, b) => a.record_offset - b.record_offset)).toEqual(
      rows,
    );
  },
);

it('refuses a newer version', async () => {
  await expect(read(GOLDEN, 'events', ['archive/v2/events.parquet'])).rejects.toThrow(/upgrade/i);
});
