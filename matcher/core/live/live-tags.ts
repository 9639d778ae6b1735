import { calendarOf, DAY_MS } from '../../../shared/time/calendar.ts';
import { PastValues } from '../across/past-values.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import type { LiveTagReader } from '../rules/subject-tags.ts';
import type { SourceState } from '../source-state.ts';
import { LiveTagTracker } from './live-tag-tracker.ts';

/** A reader may never catch up, and past values must end. */
const MAX_READER_LAG_MS = 400 * DAY_MS;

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
        // A tag that starts afresh was empty at every earlier time, so its past is known from the start.
        if (earlier.get(name)?.past !== undefined) tracker.past = new PastValues(0);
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

  all(): LiveTagTracker[] {
    return [...this.byName.values()];
  }

  /** Undefined if there is no such tag. */
  sourceOf(tag: string): string | undefined {
    return this.byName.get(tag)?.config.body.source;
  }

  /** Whether the tag's source has applied every event that another source's match at this time can see. */
  isFinalAt(tag: string, timeMs: number): boolean {
    return timeMs <= (this.byName.get(tag)?.source?.clockMs ?? 0);
  }

  /** Keeps the past values of just these tags, each from the given time on. */
  keepPasts(neededFromMs: ReadonlyMap<string, number>): void {
    for (const [tag, tracker] of this.byName) {
      const [neededMs, clockMs] = [neededFromMs.get(tag), tracker.source?.clockMs ?? 0];
      if (neededMs === undefined) {
        tracker.past = undefined;
      } else {
        tracker.past ??= new PastValues(clockMs);
        tracker.past.keepFrom(Math.max(neededMs, clockMs - MAX_READER_LAG_MS), clockMs);
      }
    }
  }

  forgetPasts(source: SourceState): void {
    for (const tracker of this.byName.values()) if (tracker.source === source) tracker.past = undefined;
  }

  readerFor(source: SourceState): LiveTagReader {
    return (tag, subject, timeMs) => this.byName.get(tag)?.valueAt(subject, timeMs, source);
  }
}
