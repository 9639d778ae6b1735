import { deepStrictEqual } from 'node:assert';
import { findPlacement, isMove, startOffsetsOf } from '../../gateway/feeds/sources/placement.ts';
import { PackReader } from '../../matcher/core/events/pack.ts';
import { RepeatMarks } from '../../matcher/core/events/repeat-marks.ts';
import { shownQueues } from '../../matcher/metrics.ts';
import { firstLayout } from '../../shared/layout.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { decodeLaneMark, moveOf } from '../../shared/sources/lane-mark.ts';
import { internalTopics, TOPICS } from '../../shared/topics.ts';
import { sourceWith } from '../support/decoding.ts';
import { Broker } from './broker.ts';
import { Fleet } from './fleet.ts';
import { Relay } from './relay.ts';
import { World } from './world.ts';

const SERIAL = 1;
const SILENT = { warn() {}, error() {} };

/** One source under real matchers and the gateway's real placement, judged by the events that its shards accept. */
export class FeedRun {
  #source;
  #isStormy = false;

  constructor(seed) {
    this.world = new World(seed);
    this.random = this.world.random;
    this.broker = new Broker(this.world);
    for (const { name, partitions } of internalTopics(firstLayout(2)))
      this.broker.ensureTopic(name, partitions);
    this.relay = new Relay(this.broker, 2);
    this.fleet = new Fleet(this.world, this.broker, {}, () => {});
  }

  static async play(seed, script) {
    const run = new FeedRun(seed);
    try {
      await run.world.run(() => {
        for (const machine of run.fleet.machines) run.fleet.start(machine);
        return script(run);
      });
    } catch (error) {
      error.message = `Seed ${seed}: ${error.message}`;
      throw error;
    } finally {
      shownQueues.clear();
      deepStrictEqual(run.fleet.errors, []);
    }
  }

  topic(name, partitionCount) {
    this.broker.ensureTopic(name, partitionCount);
    return this.broker.topics.get(name);
  }

  /** Records with one `n` have the same bytes. */
  record(n, timestampMs = this.world.nowMs) {
    return {
      n,
      key: null,
      timestampMs,
      value: JSON.stringify({ user: `u${n % 7}`, ts: 1_700_000_000_000 + 1000 * n, n }),
    };
  }

  async putSource(settings) {
    const body = sourceWith({ topics: ['feed'], fields: { n: 'number' }, ...settings });
    const old = this.#source;
    const placement = await findPlacement(
      { db: { query: async () => [firstLayout(2)] }, kafka: this.broker.client(), log: SILENT },
      body,
      old,
    );
    const config = {
      serial: SERIAL,
      body,
      startOffsets: startOffsetsOf(body, old, placement),
      moves: (old?.moves ?? 0) + (isMove(old, body) ? 1 : 0),
    };
    this.#source = { ...config, sinceMs: old && !isMove(old, body) ? old.sinceMs : placement.sinceMs };
    this.relay.publish([{ kind: 'source', key: 'feed', value: JSON.parse(JSON.stringify(config)) }]);
  }

  /** Crashes, freezes and zombies, with lost and delayed calls, for as long as `work` takes. */
  async inStorm(work) {
    const { world, broker, random } = this;
    this.#isStormy = true;
    broker.failureRate = random.pick([0, 0.03]);
    const disturbing = (async () => {
      for (; this.#isStormy; await world.sleep(random.between(50, 2000))) this.fleet.injectFault(['none']);
    })();
    await work();
    this.#isStormy = false;
    broker.failureRate = 0;
    await disturbing;
  }

  /** Waits until every partition of the topic, as it is named where the source is read, has a mark at its end. */
  async untilRead(name, topic = 'feed') {
    const isRead = ({ endOffset }, partition) => {
      const key = `${SERIAL}/${topic}/${partition}`;
      const record = this.broker
        .partition(TOPICS.progress, 0)
        .history.findLast((each) => String(each.key) === key);
      const mark = record && decodeLaneMark(record.value);
      return (
        mark?.nextOffset === endOffset && moveOf(mark) === this.#source.moves && mark.emptyAtMs > sinceMs
      );
    };
    const sinceMs = this.world.nowMs;
    await this.world.until(`${name} to be read`, () => this.broker.topics.get(name).every(isRead));
  }

  /** Every `n` that a shard has taken for a new event, in rising order. */
  accepted() {
    const numbers = [];
    for (const { history } of this.broker.topics.get(TOPICS.shardLog)) {
      const repeats = new RepeatMarks();
      for (const entry of history.map(({ value }) => decodeEntry(value))) {
        if (entry.type !== 'pack') continue;
        for (const pack = new PackReader(entry.body); pack.next(); ) {
          const { lane, offset, fieldsJson } = pack.event;
          if (repeats.accept(lane, offset)) numbers.push(JSON.parse(fieldsJson).n);
        }
      }
    }
    return numbers.sort((a, b) => a - b);
  }

  alarms() {
    return this.relay.status.alarms();
  }
}
