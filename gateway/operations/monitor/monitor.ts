/** One gateway at a time samples the pipeline and keeps the alerts. It holds a lease in PostgreSQL to do so. */

import { randomUUID } from 'node:crypto';
import { DatabaseUnavailableError } from '../../../shared/database/database.ts';
import { showPipeline, showReplicationLag } from '../../metrics.ts';
import type { Services } from '../../sync/services.ts';
import type { Fault } from '../alerts/alert.ts';
import { AlertKeeper } from '../alerts/keeper.ts';
import { showCosts } from '../costs/metrics.ts';
import { findCostFaults } from '../costs/outsize.ts';
import { type Evidence, findFaults, unseenTargets } from './faults.ts';
import { findFeedFaults } from './feed-faults.ts';
import { type FeedUse, loadFeedUse } from './feed-uses.ts';
import { type FieldPresences, recordPresence } from './field-presence.ts';
import { describePipeline } from './pipeline.ts';
import { findReconciliationFault } from './reconciliation-fault.ts';
import { type Sample, takeSample } from './sample.ts';
import { recordFigures, usualRates } from './series.ts';
import { findStopFaults } from './stop-faults.ts';

const WINDOW_SAMPLES = 12;
/** Counts and positions arrive every second or two, so a rate over less would jump about. */
const MIN_RATE_SPAN_MS = 4000;
const FAILURES_TO_ALERT = 3;
const MIN_LEASE_MS = 15_000;

type MonitorServices = Pick<Services, 'settings' | 'log' | 'signal' | 'db' | 'kafka' | 'status'>;

export class Monitor {
  readonly #services: MonitorServices;
  readonly #id = randomUUID();
  readonly #alerts: AlertKeeper;
  #window: Sample[] = [];
  #failures = 0;

  constructor(services: MonitorServices) {
    this.#services = services;
    this.#alerts = new AlertKeeper(services.db);
  }

  /** Whether this gateway held the lease at its last look. */
  isLeading = false;

  async look(): Promise<void> {
    const { db, settings, status } = this.#services;
    if (!status.isLoaded) return;
    await showReplicationLag(this.#services);
    const held = await db.query(
      'UPDATE monitor SET holder = $1, until = now() + make_interval(secs => $2) WHERE holder = $1 OR until < now() RETURNING holder',
      [this.#id, Math.max(MIN_LEASE_MS, 3 * settings.WEIR_MONITOR_INTERVAL_MS) / 1000],
    );
    this.isLeading = held.length > 0;
    if (!this.isLeading) {
      this.#window = [];
      status.takeSigns();
      showCosts([]);
      return showPipeline(undefined);
    }
    const sample = await takeSample(this.#services, this.#window.at(-1)).catch((error: Error) =>
      this.#noteFailure(error),
    );
    if (!sample) return;
    this.#failures = 0;
    const earlier =
      this.#window.findLast(({ atMs }) => sample.atMs - atMs >= MIN_RATE_SPAN_MS) ?? this.#window[0];
    this.#window = [...this.#window, sample].slice(-WINDOW_SAMPLES);
    const pipeline = describePipeline(
      earlier ?? { ...sample, shards: sample.shards.map((shard) => ({ ...shard, endOffset: 0 })) },
      sample,
    );
    await recordFigures(db, pipeline);
    showPipeline(pipeline);
    showCosts(sample.costs.subscribers);
    const presences = await recordPresence(db, sample);
    // A short window can neither show a fault nor show that one has gone.
    if (this.#window.length < WINDOW_SAMPLES) return;
    const faults = [
      ...findFaults(await this.#evidence()),
      ...findCostFaults(this.#window),
      ...(await this.#feedFaults(sample, presences)),
    ];
    faults.push(...(await findStopFaults(this.#services, this.#window[0].atMs)));
    await this.#alerts.settle(faults, unseenTargets(this.#window));
  }

  /** Lets another gateway take over at once. */
  async resign(): Promise<void> {
    await this.#services.db
      .query("UPDATE monitor SET until = '-infinity' WHERE holder = $1", [this.#id])
      .catch(() => {});
  }

  async #noteFailure(error: Error): Promise<undefined> {
    if (error instanceof DatabaseUnavailableError || this.#services.signal.aborted) throw error;
    const fault: Fault = {
      code: 'kafka-unreachable',
      target: 'kafka',
      message: "Weir's Kafka does not answer",
    };
    if (++this.#failures >= FAILURES_TO_ALERT) await this.#alerts.open([fault]);
    return undefined;
  }

  async #feedFaults({ sources }: Sample, presences: FieldPresences): Promise<Fault[]> {
    const faults: Fault[] = [];
    for (const { id, serial } of sources.filter(({ isPaused }) => !isPaused)) {
      let use: Promise<FeedUse> | undefined;
      const found = await findFeedFaults({
        samples: this.#window.flatMap((sample) =>
          sample.sources.filter((source) => source.serial === serial),
        ),
        windowStartMs: this.#window[0].atMs,
        presence: presences[serial],
        use: () => (use ??= loadFeedUse(this.#services.db, id)),
      });
      faults.push(...found);
    }
    return faults;
  }

  async #evidence(): Promise<Evidence> {
    const { db, settings, status } = this.#services;
    const window = this.#window;
    return {
      window,
      usualRates: await usualRates(db, window[WINDOW_SAMPLES - 1].atMs - window[0].atMs, WINDOW_SAMPLES),
      maxPartitionRate: settings.WEIR_MAX_PARTITION_RATE,
      archiveIntervalMs: settings.WEIR_ARCHIVE_INTERVAL_MS,
      reconciliationFault: await findReconciliationFault(db),
      alarms: status.alarms(),
    };
  }
}
