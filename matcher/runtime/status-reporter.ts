import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import { nameOf, type ShardId } from '../../shared/layout.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { compactRuns } from '../../shared/status/match-runs.ts';
import {
  COUNT_GROUP_SIZE,
  type CountsStatus,
  countGroupOf,
  encodeStatusRecord,
  reporterOf,
  type ShardLoad,
  type ShardStatus,
  type StatusRecord,
  type StopsStatus,
} from '../../shared/status/status-record.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { Shard } from '../core/shard.ts';
import type { Stops } from '../core/stops.ts';
import type { Outbox } from '../delivery/outbox.ts';
import type { WorkerContext } from '../ports.ts';
import { raiseAlarm } from '../raise-alarm.ts';
import type { Checkpointer } from './checkpointer.ts';
import { pendingStopsOf } from './pending-stops.ts';
import { meterOf } from './shard-meter.ts';
import type { TagPreloader } from './tag-preloader.ts';

const REPORT_INTERVAL_MS = 1000;
/** A former owner may have had the last word, so now and then everything is said again. */
const FULL_REPORT_INTERVAL_MS = 30_000;
/** Of all shards together. Beyond it, counts that have merely risen are reported less often, as each row costs both ends. */
const ROWS_A_SECOND = 10_000;
/** The monitor takes rates from counts that lie 10 seconds apart. */
const MAX_COUNTS_INTERVAL_MS = 2500;

interface Reported {
  worker: WorkerContext;
  id: ShardId;
  shard: Shard;
  outbox: Outbox;
  checkpointer: Checkpointer;
  preloader: TagPreloader;
  broadcasting(): number[];
  load(): ShardLoad;
  committedStops(): Stops['checkpointed'];
}

/** Tells the gateways how one shard stands: at once when its config changes, and otherwise about once a second. */
export class StatusReporter {
  readonly configChanged = new Condition();
  private readonly of: Reported;
  private isHurried = false;
  private lastStatus = '';
  private lastOverflowId = '';
  private lastPending: number[] = [];
  private lastStops: Stops['checkpointed'] = new Map();
  private lastCountsAtMs = 0;
  private plainCountsDueAtMs = 0;
  private lastFullAtMs = 0;

  constructor(of: Reported) {
    this.of = of;
  }

  hurry(): void {
    this.isHurried = true;
    this.configChanged.notify();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { worker, shard } = this.of;
    const target = { topic: TOPICS.status, partition: 0, signal, log: worker.log };
    const meter = meterOf(shard);
    while (!signal.aborted) {
      meter();
      const { number } = shard.config;
      this.isHurried = false;
      await appendInOrder(worker.appender, target, this.news().map(encodeStatusRecord));
      if (shard.oneTime.takeOverflowCount() > 0) await this.raiseOverflow(signal);
      await this.configChanged.until(
        () => this.isHurried || shard.config.number !== number,
        signal,
        REPORT_INTERVAL_MS,
      );
    }
  }

  /** At most one for each shard and day. */
  private async raiseOverflow(signal: AbortSignal): Promise<void> {
    const name = nameOf(this.of.id);
    const id = `wait/${name}/${isoOf(Date.now()).slice(0, 10)}`;
    if (id === this.lastOverflowId) return;
    this.lastOverflowId = id;
    const message = `Shard ${name} had no room to keep two sources in step, so some matches may have seen inexact live tags`;
    await raiseAlarm(this.of.worker, { id, code: 'wait-overflow', message }, signal);
  }

  private news(): StatusRecord[] {
    const { id, shard, outbox, checkpointer } = this.of;
    const nowMs = Date.now();
    const isFull = nowMs - this.lastFullAtMs >= FULL_REPORT_INTERVAL_MS;
    const waitingFor = shard.oneTime.waitingFor();
    const broadcasting = this.of.broadcasting();
    const status: ShardStatus = {
      type: 'shard',
      ...reporterOf(id),
      configNumber: shard.config.number,
      // An erasure counts as done once every shard has reported this.
      checkpointedConfigNumber: Math.min(checkpointer.committed.configNumber, outbox.erasedThroughConfig),
      ...this.of.preloader.report(),
      load: this.of.load(),
      sources: shard.sourceStatuses(),
      ...(waitingFor.length > 0 && { waitingFor }),
      ...(broadcasting.length > 0 && { broadcasting }),
      ...pendingStopsOf(shard.stops.bySerial, this.of.committedStops()),
      signs: shard.takeSigns(),
    };
    const records: StatusRecord[] = this.stopGroups(isFull);
    if (isFull || nowMs - this.lastCountsAtMs >= 0.9 * REPORT_INTERVAL_MS) {
      records.push(...this.countGroups(isFull));
      this.lastCountsAtMs = nowMs;
    }
    if (isFull || JSON.stringify(status) !== this.lastStatus) records.push(status);
    if (isFull) this.lastFullAtMs = nowMs;
    this.lastStatus = JSON.stringify(status);
    return records;
  }

  private stopGroups(isFull: boolean): StopsStatus[] {
    const [before, now] = [this.lastStops, this.of.committedStops()];
    this.lastStops = now;
    return [...new Set([...before.keys(), ...now.keys()])]
      .filter((group) => isFull || before.get(group) !== now.get(group))
      .map((group) => ({ type: 'stops', ...reporterOf(this.of.id), group, rows: now.get(group) ?? [] }));
  }

  private takePlainlyCounted(): number[] {
    const { bySerial, unreported } = this.of.shard.counts;
    const serials = [...unreported];
    unreported.clear();
    const rowCount = Math.min(bySerial.size, COUNT_GROUP_SIZE * new Set(serials.map(countGroupOf)).size);
    const restMs = (1000 * rowCount * this.of.id.shardCount) / ROWS_A_SECOND;
    this.plainCountsDueAtMs = Date.now() + Math.min(restMs, MAX_COUNTS_INTERVAL_MS);
    return serials;
  }

  private countGroups(isFull: boolean): CountsStatus[] {
    const { id, shard, outbox } = this.of;
    const { bySerial, unreported } = shard.counts;
    const undelivered = outbox.undelivered();
    const unmade = shard.unmadeRuns();
    const held = [...undelivered].flatMap(([serial, { held }]) => (held > 0 ? serial : []));
    const pending = [...held, ...shard.broadcasting()];
    const serials = [
      ...(isFull || Date.now() >= this.plainCountsDueAtMs ? this.takePlainlyCounted() : []),
      ...outbox.drops.unreported,
      ...this.lastPending,
      ...pending,
      ...(isFull ? [...bySerial.keys(), ...unmade.keys()] : []),
    ];
    outbox.drops.unreported.clear();
    this.lastPending = pending;
    // These will be counted once they have arrived.
    for (const serial of undelivered.keys()) unreported.add(serial);

    return [...new Set(serials.map(countGroupOf))].map((group) => {
      const rows: CountsStatus['rows'] = [];
      const unsent: CountsStatus['undelivered'] = [];
      const ofAncestors: CountsStatus['inherited'] = [];
      for (let serial = group * COUNT_GROUP_SIZE; countGroupOf(serial) === group; serial++) {
        const counts = bySerial.get(serial);
        if (counts === undefined) continue;
        // A match on its way is not counted yet: it is neither delivered nor held.
        const { held = 0, inFlight = 0, heldRuns = [] } = undelivered.get(serial) ?? {};
        const { suppressed, expired, runs, inherited } = outbox.drops.of(serial);
        if (inherited.length > 0) ofAncestors.push([serial, inherited]);
        const unsentRuns = runs.concat(heldRuns, unmade.get(serial) ?? []);
        if (unsentRuns.length > 0) unsent.push([serial, compactRuns(unsentRuns)]);
        rows.push([
          serial,
          counts.matched - inFlight,
          counts.suppressed + suppressed,
          held,
          expired,
          suppressed,
        ]);
      }
      return {
        type: 'counts',
        ...reporterOf(id),
        group,
        rows,
        ...(unsent.length > 0 && { undelivered: unsent }),
        ...(ofAncestors.length > 0 && { inherited: ofAncestors }),
      };
    });
  }
}
