/**
 * The golden samples of what matchers store. They come from one short story: a shard is configured, takes some
 * events, and checkpoints with its matches held; then its log goes on.
 */

import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, describe, expect, it } from 'vitest';
import { PackReader } from '../matcher/core/events/pack.ts';
import { RuleBook } from '../matcher/core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../matcher/core/rules/shard-config-builder.ts';
import { Shard } from '../matcher/core/shard.ts';
import { finish } from '../matcher/core/state/steps.ts';
import { Outbox } from '../matcher/delivery/outbox.ts';
import { Packer } from '../matcher/intake/packer.ts';
import { planChanges } from '../matcher/replay/plan-config.ts';
import { headWrite } from '../matcher/runtime/checkpoint-format.ts';
import { restore } from '../matcher/runtime/restore.ts';
import { rocksCopies } from '../matcher/runtime/rocks-copies.ts';
import { CellTable } from '../shared/cells/cell-table.ts';
import { ConfigLoader } from '../shared/config/config-loader.ts';
import { decodeConfigRecord, encodeConfigRecord } from '../shared/config/config-record.ts';
import { planBody } from '../shared/model/plan.ts';
import { decodeEntry, encodeClock, encodeMarker } from '../shared/shard-log/entry.ts';
import { compileEventReader } from '../shared/sources/event-reader.ts';
import { decodeLaneMark, encodeLaneMark } from '../shared/sources/lane-mark.ts';
import { decodeStatusRecord, encodeStatusRecord } from '../shared/status/status-record.ts';
import { encodeUsage, UsageBoard } from '../shared/status/usage-board.ts';
import { hashSubject, shardOf, toSubjectKey } from '../shared/subject.ts';
import { Broker } from './simulation/broker.ts';

const GOLDEN = join(import.meta.dirname, 'golden/matcher');
const log = pino({ level: 'silent' });
const scratch = mkdtempSync(join(tmpdir(), 'weir-formats-'));
const store = {
  read: async () =>
    CellTable.from([
      ['in', 120, 30],
      ['out', 121, 30],
    ]).encode(),
};

const PLAN = planBody.parse({
  sources: {
    feed: {
      topics: ['feed'],
      subject: 'id',
      time: 'ts',
      timeFormat: 'epoch-s',
      cell: 'cell',
      fields: { n: 'number' },
    },
  },
  scenarios: {
    enter: { source: 'feed', kind: 'enter' },
    dwell: { source: 'feed', kind: 'dwell' },
    exit: { source: 'feed', kind: 'exit' },
    change: { source: 'feed', kind: 'change', field: 'n' },
    threshold: { source: 'feed', kind: 'threshold', field: 'n', direction: 'above' },
    total: { source: 'feed', kind: 'total', field: 'n', period: 'day' },
    absence: { source: 'feed', kind: 'absence' },
  },
  fences: { park: { cells: ['in'], graceSeconds: 30 } },
  subscriptions: {
    enter: { scenario: 'enter', params: { fences: ['park'] }, oncePerSubject: true, includePresent: true },
    dwell: { scenario: 'dwell', params: { fences: ['park'], seconds: 60 } },
    exit: { scenario: 'exit', params: { fences: ['park'] } },
    change: { scenario: 'change' },
    threshold: { scenario: 'threshold', params: { value: 4 } },
    total: { scenario: 'total', params: { value: 7 } },
    absence: { scenario: 'absence', params: { seconds: 70 } },
  },
});
const MARK = {
  sourceSerial: 3,
  topic: 'feed',
  partition: 0,
  epoch: 0,
  nextOffset: 4,
  newestMs: 1_030_000,
  lastEventAtMs: 5,
  emptyAtMs: null,
};
const STATUS = { type: 'counts', shard: 0, group: 0, rows: [[12, 2, 0, 2, 0]] };
const USAGE = { sequence: 1, rows: [['plan', 20_574, 3]] };
/** Entries of the log that the checkpoint includes. */
const CHECKPOINTED = 3;

const toRecord = ({ key, value }) => ({ key: key ?? null, value: Buffer.from(value).toString('base64') });
const bytesOf = ({ value }) => Buffer.from(value, 'base64');
const asView = (record) => ({ key: () => Buffer.from(record.key), value: () => bytesOf(record) });

async function configOf(changes) {
  const book = new RuleBook();
  for (const change of changes) book.apply(change);
  return new ConfigLoader(new ShardConfigBuilder(book), store, {
    index: 0,
    shardCount: 1,
    firstShardCount: 1,
  }).load(book.latestNumber);
}

function applyEntries(shard, entries) {
  for (const entry of entries.map(decodeEntry)) {
    if (entry.type === 'pack') shard.ingest(new PackReader(entry.body));
    if (entry.type === 'clock') shard.advance(entry);
  }
}

async function writeStory() {
  const changes = planChanges(PLAN, { cellsFile: 'cells' });
  const { number: configNumber, value: source } = changes.find(({ kind }) => kind === 'source');
  const header = { sourceSerial: source.serial, configNumber };
  const pack = (firstOffset, ...events) => {
    const packer = new Packer(header, 1);
    const lane = { topic: 'feed', partition: 0, epoch: 0 };
    for (const [index, [id, ts, cell, n]] of events.entries()) {
      packer.add(compileEventReader(source.body)({ id, ts, cell, n }), lane, firstOffset + index);
    }
    return packer.take()[0][0];
  };
  const clock = (seconds) => encodeClock({ ...header, clockMs: 1000 * seconds, stalledAtMs: null });
  const entries = [
    encodeMarker(changes.length),
    pack(
      0,
      ['0571', 1000, 'in', 3],
      ['ann', 1001, 'in', 1],
      ['ann', 1010, 'out', 1],
      ['0571', 1030, 'in', 5],
    ),
    clock(1020),
    // Offset 3 again, which must be dropped, and a second visit, which must be suppressed.
    pack(3, ['0571', 1030, 'in', 5], ['ann', 1050, 'in', 1]),
    clock(1105),
  ];

  const outbox = new Outbox({});
  const shard = new Shard(await configOf(changes), (match) => outbox.add(match));
  applyEntries(shard, entries.slice(0, CHECKPOINTED));
  const writes = [];
  const put = (key, value) => writes.push([key, value]);
  shard.checkpoint(put);
  finish(outbox.hold(outbox.seal(), put, () => true));
  writes.push(headWrite({ lineage: 'golden', logOffset: CHECKPOINTED, configNumber: changes.length }));
  return {
    config: [...changes.map((change) => ({ type: 'change', change })), { type: 'horizon', number: 1 }]
      .map(encodeConfigRecord)
      .map(toRecord),
    shardLog: entries.map((value) => toRecord({ value })),
    changelog: writes.map(([key, value]) => toRecord({ key, value })),
    progress: toRecord(encodeLaneMark(MARK)),
    status: toRecord(encodeStatusRecord(STATUS)),
    usage: toRecord(encodeUsage('matcher', USAGE)),
  };
}

const golden = JSON.parse(readFileSync(join(GOLDEN, 'v1.json'), 'utf8'));

afterAll(() => rmSync(scratch, { recursive: true }));

async function restoreFrom(changelog, directory) {
  const broker = new Broker();
  broker.ensureTopic('changelog', 1);
  const partition = broker.partition('changelog', 0);
  partition.append(
    changelog.map((record) => ({ key: record.key, value: bytesOf(record) })),
    true,
  );
  const sent = [];
  const restored = await restore({
    copies: rocksCopies(directory),
    reader: { read: async (_topic, _partition, offset) => partition.fetch(offset, 100, 0) },
    courier: {
      async send(_topic, matches) {
        sent.push(...matches);
        return { unsent: [], dropped: [] };
      },
    },
    rates: { hasCome: () => true },
    sendShares: { within: (_subscriber, _count, send) => send() },
    policy: { allows: () => true, revision: () => 0 },
    quotas: { roomFor: () => Infinity, take: async (_subscriber, wanted) => wanted, giveBack() {} },
    shard: { index: 0, shardCount: 1, firstShardCount: 1 },
    signal: new AbortController().signal,
    log,
  });
  return { ...restored, sent };
}

describe('a golden checkpoint goes on with its log, and sends what it held', () => {
  it.each([
    ['from the changelog', false],
    ['from RocksDB', true],
  ])('%s', async (name, hasCopy) => {
    const directory = join(scratch, name);
    if (hasCopy) cpSync(join(GOLDEN, 'rocksdb-v1'), directory, { recursive: true });
    const { copy, head, state, outbox, sent, changelogRecordsRead } = await restoreFrom(
      golden.changelog,
      directory,
    );
    expect(changelogRecordsRead).toBe(hasCopy ? 1 : golden.changelog.length);

    const changes = golden.config
      .map(asView)
      .map(decodeConfigRecord)
      .flatMap(({ change }) => change ?? []);
    const shard = new Shard(
      await configOf(changes),
      (match) => outbox.add(match),
      (key) => state.get(key),
    );
    applyEntries(shard, golden.shardLog.slice(head.logOffset).map(bytesOf));
    const sending = new AbortController();
    const running = outbox.run(sending.signal);
    await outbox.changed.until(() => outbox.undelivered().size === 0);
    sending.abort();
    await Promise.all([running, copy.close()]);

    expect(
      sent.map(({ timeMs, subject, scenario }) => `${timeMs / 1000} ${subject} ${scenario}`).sort(),
    ).toEqual([
      '1000 0571 enter',
      '1001 ann enter',
      '1030 0571 change',
      '1030 0571 threshold',
      '1030 0571 total',
      '1040 ann exit',
      '1060 0571 dwell',
      '1100 0571 absence',
    ]);
    expect(sent.find(({ scenario }) => scenario === 'exit').data.visit.leftAt).toBe(
      '1970-01-01T00:16:50.000Z',
    );
    expect(sent.find(({ scenario }) => scenario === 'total').data.total).toBe(8);
    expect(shard.sourceStatuses()[0].events).toBe(5);
  });
});

// `vitest run stored-formats --update` writes this sample again, which is right only until its version is released.
it("writes the bytes of this version's sample", async () => {
  await expect(`${JSON.stringify(await writeStory(), null, 1)}\n`).toMatchFileSnapshot(
    join(GOLDEN, '0.2.0.json'),
  );
});

it('reads a golden mark, status and usage record', () => {
  expect(decodeLaneMark(bytesOf(golden.progress))).toEqual(MARK);
  expect(decodeStatusRecord(bytesOf(golden.status))).toEqual(STATUS);
  const usage = new UsageBoard();
  usage.apply(asView(golden.usage));
  expect(usage.sentTo('plan', 20_574)).toBe(3);
});

it('puts subjects in the shards that hold their stored state and tags', () => {
  const keys = ['13800000001', '+8613800000001', '0571', 'ann', '8613900000000000001'].map(toSubjectKey);
  expect(keys.map((key) => [hashSubject(key), shardOf(key, 16)])).toMatchInlineSnapshot(`
    [
      [
        1733218784,
        6,
      ],
      [
        3782530096,
        14,
      ],
      [
        2910955787,
        10,
      ],
      [
        2778018533,
        10,
      ],
      [
        3922053948,
        14,
      ],
    ]
  `);
});

describe('a newer version is refused', () => {
  const newer = (record, known = 1) =>
    toRecord({ ...record, value: String(bytesOf(record)).replace('{"v":1,', `{"v":${known + 1},`) });
  const refusal = (format, known = 1) =>
    `this ${format} has format version ${known + 1}, but this Weir reads up to version ${known}: upgrade Weir`;

  it('in a config, progress or status record, and in a shard log', () => {
    expect(() => decodeConfigRecord(asView(newer(golden.config[0], 2)))).toThrow(refusal('config record', 2));
    expect(() => decodeLaneMark(bytesOf(newer(golden.progress, 2)))).toThrow(refusal('progress record', 2));
    expect(() => decodeStatusRecord(bytesOf(newer(golden.status)))).toThrow(refusal('status record'));
    expect(() => new UsageBoard().apply(asView(newer(golden.usage)))).toThrow(refusal('usage record'));
    for (const entry of golden.shardLog)
      expect(() => decodeEntry(bytesOf(entry).fill(2, 0, 1))).toThrow(refusal('shard log entry'));
  });

  it('in the changelog', async () => {
    const changelog = golden.changelog.map((record) => (record.key === 'head' ? newer(record, 2) : record));
    await expect(restoreFrom(changelog, join(scratch, 'newer-changelog'))).rejects.toThrow(
      refusal('checkpoint', 2),
    );
  });

  it('in RocksDB', async () => {
    const directory = join(scratch, 'newer-copy');
    const copy = await rocksCopies(directory).open(0);
    await copy.write([['bookmark', Buffer.from('{"v":2}')]]);
    await copy.close();
    await expect(restoreFrom(golden.changelog, directory)).rejects.toThrow(refusal('local copy of a shard'));
  });
});
