import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { PackReader } from '../../matcher/core/events/pack.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { TOPICS } from '../../shared/topics.ts';
import { keepLogs, SHARDS, startCluster } from '../chaos/cluster.ts';
import { expectFlawless, startTrial } from '../chaos/trial.ts';
import { eventually } from '../support/eventually.ts';
import { openKafka, readConfigTopic, readPartition } from '../support/gateway.ts';
import { ok } from '../support/live.ts';

const SESSION_TIMEOUT_MS = 3000;
const shards = Array.from({ length: SHARDS }, (_, shard) => shard);

let cluster;
/** With Weir's own account, which may read its internal topics. */
let kafka;
let first;

beforeAll(async () => {
  cluster = await startCluster({
    WEIR_SESSION_TIMEOUT_MS: SESSION_TIMEOUT_MS,
    WEIR_CHECKPOINT_INTERVAL_MS: 300,
    WEIR_MAX_EVENTS_AHEAD: 2000,
  });
  kafka = openKafka(cluster.env);
  first = await cluster.addMatcher();
});

afterEach(({ task }) => {
  if (task.result?.state === 'fail') keepLogs(cluster.directory);
});

afterAll(async () => {
  await kafka?.close();
  await cluster?.stop();
});

const changelogEnds = async () =>
  (await kafka.admin.offsets(TOPICS.changelog)).map(({ endOffset }) => endOffset);
const restoredShards = (matcher) => matcher.logged('restored').map(({ shard }) => shard);

/** These share one steady feed, whose every match the last test judges. */
describe('under load', () => {
  let trial;
  let passerBy;

  beforeAll(async () => {
    trial = await startTrial(cluster, { id: 'town', seed: 2, subjectCount: 2000 });
    passerBy = await cluster.weir.subscriber('passer-by');
    await passerBy.subscribe({ id: 'brief', scenario: 'town-event' });
    await ok(passerBy.delete('/v1/subscriptions/brief'));
    trial.feed.flow(800);
  });

  afterAll(() => trial?.feed.close());

  describe('a matcher that is killed and started again', () => {
    /** A checkpoint of this workload is about five records, and a local copy is at most one behind. */
    const MAX_TAIL_RECORDS = 15;

    beforeAll(() =>
      eventually(async () =>
        expect(Math.min(...(await changelogEnds()))).toBeGreaterThan(5 * MAX_TAIL_RECORDS),
      ),
    );

    /** Resolves with the changelog records that each shard read. */
    async function restart(meanwhile) {
      await first.end('SIGKILL');
      meanwhile?.();
      await first.start();
      await trial.untilFlowing();
      await eventually(() => expect(new Set(restoredShards(first)).size).toBe(SHARDS));
      const lines = first.logged('restored');
      return shards.map((shard) => lines.find((line) => line.shard === shard).changelogRecordsRead);
    }

    it("reads only the changelog's tail", async () => {
      expect(Math.max(...(await restart()))).toBeLessThanOrEqual(MAX_TAIL_RECORDS);
      expect(first.logged('discarding')).toEqual([]);
    });

    it('rebuilds an empty disk', async () => {
      expect(Math.min(...(await restart(() => first.wipeDisk())))).toBeGreaterThan(3 * MAX_TAIL_RECORDS);
    });

    it("rebuilds the shards whose copies are another's, and only those", async () => {
      const move = (from, to) => renameSync(join(first.disk, from), join(first.disk, to));
      const read = await restart(() => {
        move('shard-0', 'aside');
        move('shard-1', 'shard-0');
        move('aside', 'shard-1');
      });
      expect(shards.filter((shard) => read[shard] > MAX_TAIL_RECORDS)).toEqual([0, 1]);
    });

    it('rebuilds a corrupt disk', async () => {
      expect(Math.min(...(await restart(() => first.corruptDisk())))).toBeGreaterThan(3 * MAX_TAIL_RECORDS);
      expect(first.logged('discarding')).toHaveLength(SHARDS);
    });
  });

  it('matchers join and leave, moving as few shards as they can and repeating no match', async () => {
    await trial.untilRead();
    const repeatsBefore = trial.ledger.repeats;
    /** Resolves with how many shards each matcher took on. */
    async function movesOf(change, expectedCount) {
      const sinceMs = Date.now();
      const moves = () =>
        cluster.matchers.map((each) => each.logged('restored').filter(({ time }) => time >= sinceMs).length);
      await change();
      await eventually(() => expect(moves().reduce((a, b) => a + b)).toBeGreaterThanOrEqual(expectedCount));
      await trial.untilFlowing();
      return moves();
    }
    const leave = (index) => async () =>
      expect(await cluster.matchers[index].end('SIGTERM')).toBe('exit code 0');

    expect(await movesOf(() => cluster.addMatcher(), 4)).toEqual([0, 4]);
    expect(await movesOf(() => cluster.addMatcher(), 2)).toEqual([0, 0, 2]);
    expect(await movesOf(leave(2), 2)).toEqual([1, 1, 0]);
    expect(await movesOf(leave(1), 4)).toEqual([4, 0, 0]);
    await trial.untilRead();
    expect(trial.ledger.repeats).toBe(repeatsBefore);
  });

  it('matching goes on, and a matcher restarts, while PostgreSQL, Redis and the gateway are down', async () => {
    const thaws = ['postgres', 'redis', 'gateway'].map(cluster.freeze);
    onTestFinished(() => {
      for (const thaw of thaws) thaw();
    });
    await trial.untilFlowing();
    await first.end('SIGTERM');
    await first.start();
    await trial.untilFlowing();
  });

  it('old changes are forgotten, and a matcher that starts after that still restores', async () => {
    const db = openDatabase(cluster.env.WEIR_POSTGRES_URL);
    onTestFinished(() => db.close());
    const brief = (await readConfigTopic(kafka)).flatMap(({ change }) =>
      change?.key.endsWith('brief') ? change.number : [],
    );
    expect(brief).toHaveLength(2);
    await eventually(async () => {
      expect(
        await db.query('SELECT number FROM outbox WHERE number = ANY($1) AND forgotten_at IS NULL', [brief]),
      ).toEqual([]);
    });
    const records = await readConfigTopic(kafka);
    expect(records).toEqual(expect.arrayContaining(brief.map((number) => ({ type: 'forgotten', number }))));
    expect(records.findLast(({ type }) => type === 'horizon').number).toBeGreaterThanOrEqual(brief[1]);

    await first.end('SIGKILL');
    first.wipeDisk();
    await first.start();
    await trial.untilFlowing();
    await passerBy.subscribe({ id: 'later', scenario: 'town-change' });
  });

  it('through all that, visits survive and the matches are those of weir replay', async () => {
    expectFlawless(await trial.judge());
  });
});

describe('a backlog of hours, on badly skewed partitions', () => {
  /** The most events that each shard had waiting for the clock at any checkpoint, added up. */
  async function peakWaiting(fromOffsets) {
    let total = 0;
    for (const shard of shards) {
      let [peak, waiting] = [0, 0];
      await readPartition(kafka, TOPICS.changelog, shard, (record) => {
        const [key, value] = [String(record.key()), record.value()];
        if (key === 'head') waiting = 0;
        if (record.offset < fromOffsets[shard] || !key.includes('/waiting/') || value === null) return;
        for (const pack = new PackReader(decodeEntry(value).body); pack.next(); ) waiting++;
        peak = Math.max(peak, waiting);
      });
      total += peak;
    }
    return total;
  }

  it('gives the matches of weir replay, and few of its events ever wait in memory', async () => {
    const trial = await startTrial(cluster, { id: 'backlog', seed: 3, subjectCount: 2000 });
    onTestFinished(() => trial.feed.close());
    await first.end('SIGTERM');
    const fromOffsets = await changelogEnds();
    // Eight hours. Partition 3 has a trickle throughout, and each of the others is wholly after the last.
    for (const [partition, thousands] of [60, 120, 120].entries()) {
      for (let sent = 0; sent < thousands; sent += 10) {
        await trial.feed.send(9990, partition);
        await trial.feed.send(10, 3);
      }
    }
    await first.start();

    expectFlawless(await trial.judge());
    // Read side by side, 240,000 would wait. Each partition may be one read, of 12,000, past its limit.
    const peak = await peakWaiting(fromOffsets);
    expect(peak).toBeGreaterThan(0);
    expect(peak).toBeLessThan(75_000);
  });
});
