import type { SourceConfig } from '../../shared/config/change.ts';
import { laneKey } from '../core/events/event.ts';
import type { SourceProgress } from './progress-board.ts';
import type { ClockReading } from './source-clock.ts';

/** One version of a source as this matcher knows it: its partitions, and what its clock shows. */
export class SourceView {
  readonly id: string;
  readonly config: SourceConfig;
  /** The change that made this version. */
  readonly configNumber: number;
  readonly progress: SourceProgress;
  /** Of its topics that exist. */
  partitionCounts = new Map<string, number>();
  lanes: string[] = [];
  private last: { version: number; reading: ClockReading } | undefined;

  constructor(id: string, config: SourceConfig, configNumber: number, progress: SourceProgress) {
    this.id = id;
    this.config = config;
    this.configNumber = configNumber;
    this.progress = progress;
  }

  /** Returns whether the source's partitions have changed. */
  setPartitionCounts(counts: ReadonlyMap<string, number>): boolean {
    const own = this.config.body.topics.flatMap((topic) => {
      const count = counts.get(topic);
      return count === undefined ? [] : [[topic, count] as const];
    });
    const lanes = own.flatMap(([topic, count]) =>
      Array.from({ length: count }, (_, partition) => laneKey({ topic, partition })),
    );
    if (lanes.join() === this.lanes.join()) return false;
    this.partitionCounts = new Map(own);
    this.lanes = lanes;
    this.progress.version++;
    this.progress.changed.notify();
    return true;
  }

  reading(): ClockReading {
    const { clock, version } = this.progress;
    if (this.last?.version !== version)
      this.last = { version, reading: clock.read(this.lanes, this.config.body) };
    return this.last.reading;
  }
}
