import { calendarOf } from '../../../shared/time/calendar.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import type { LiveTagReader } from '../rules/subject-tags.ts';
import type { SourceState } from '../source-state.ts';
import { LiveTagTracker } from './live-tag-tracker.ts';

/** A shard's live tags. Each is part of one source's state, and matches of any source read it. */
export class LiveTags {
  private byName = new Map<string, LiveTagTracker>();

  /** Comes before any source takes the config, since that can fire matches that read another source's tags. */
  configure({ book, number, liveHistories }: ShardConfig): void {
    const earlier = this.byName;
    this.byName = new Map();
    const configs = [...book.entities['live-tag'].allAt(number)].sort(([, a], [, b]) => a.serial - b.serial);
    for (const [name, config] of configs) {
      const { serial, body, history } = config;
      let tracker = earlier.get(name);
      if (tracker?.config.serial !== serial) {
        tracker = new LiveTagTracker(
          config,
          calendarOf(book.entities.source.at(body.source, number)?.body.timeZone),
        );
      }
      tracker.reconfigure(config);
      const rows = history && liveHistories?.get(history.directory);
      tracker.setHistory(history && rows ? { rows, untilMs: history.untilMs } : undefined);
      this.byName.set(name, tracker);
    }
  }

  /** Gives the source its trackers, in the order in which its blocks hold their state. */
  attach(sourceId: string, source: SourceState): LiveTagTracker[] {
    const own = [...this.byName.values()].filter(({ config }) => config.body.source === sourceId);
    for (const tracker of own) tracker.source = source;
    return own;
  }

  readerFor(source: SourceState): LiveTagReader {
    return (tag, subject, timeMs) => this.byName.get(tag)?.valueAt(subject, timeMs, source);
  }
}
