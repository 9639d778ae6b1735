/** Some subjects' archived events through the production core, under each config as their shard took it. */

import { laneKey } from '../../matcher/core/events/event.ts';
import type { Match } from '../../matcher/core/match.ts';
import type { ShardId } from '../../shared/layout.ts';
import type { Store } from '../../shared/storage/store.ts';
import { type ConfigSwitch, Course, type CourseRow } from '../course.ts';
import { appliedMsOf, Rerun } from '../rerun.ts';
import { clocksOf, type Reading, switchesOf } from '../standstills.ts';
import type { Workspace } from '../workspace.ts';
import type { Past } from './past.ts';

/** About so many matches may come of the events that are applied in one go. */
const MAX_STEP_MATCHES = 20_000;

export interface Route extends Pick<Reading, 'timelines' | 'standstills'> {
  past: Past;
  /** By source serial, for those with a gap: from when the archive has every event. */
  eventsFromMs: ReadonlyMap<number, number>;
  shard: ShardId;
  sourceSerial: number;
  /** The core starts under the config of this time, and runs until the source's clock is at `toMs`. */
  fromMs: number;
  toMs: number;
}

export interface Firing {
  match: Match;
  /** As a stop means it. */
  turnMs: number;
  /** Its subject's first archived event is a late one from before the archive begins, which may have been stale. */
  hasUnsureStart: boolean;
}

export class Firings {
  /** In the last run, the turns of the events of subjects with an unsure start. Any may have fired, and not fire here. */
  unsureTurnsMs: number[] = [];
  readonly #route: Route;
  readonly #store: Store;
  readonly #firstNumber: number;
  readonly #switches: ConfigSwitch[];
  #rerun: Rerun | undefined;

  constructor(route: Route, store: Store) {
    const { past, timelines, sourceSerial, fromMs, toMs } = route;
    const switches = switchesOf(past.changes, timelines).filter(
      ({ clocksMs }) => clocksMs[sourceSerial] <= toMs,
    );
    const earlyCount =
      switches.findLastIndex(({ clocksMs }) =>
        Object.values(clocksMs).every((ms) => ms <= Math.max(0, fromMs)),
      ) + 1;
    this.#route = route;
    this.#store = store;
    this.#firstNumber = switches[earlyCount - 1]?.configNumber ?? 0;
    this.#switches = switches.slice(earlyCount);
  }

  /** Whether the core has a value of a live tag for the subject of a match that it has just made. */
  knows(match: Match, tag: string): boolean {
    return this.#rerun?.shard.tagsOf(match).field(tag) !== undefined;
  }

  /** Of the rows of `sourced` that meet `where`. No instant of a subject is split between two batches. */
  async *of(workspace: Workspace, where: string, ruleCount: number): AsyncIterable<Firing[]> {
    const { past, shard, sourceSerial, timelines, standstills, eventsFromMs, toMs } = this.#route;
    const made: Firing[] = [];
    /** A late event that is older than its subject's newest names its place in Kafka in its matches' ids. */
    const lateByOrigin = new Map<string, CourseRow>();
    let lateAtMs = 0;
    const [seen, unsure] = [new Set<string>(), new Set<string>()];
    this.unsureTurnsMs = [];
    const onMatch = (match: Match): void => {
      const late = lateByOrigin.get(match.cause);
      if (late) match.cause = `${laneKey(late)}/${late.epoch}/${late.record_offset}/${late.line}`;
      const turnMs = Math.max(match.timeMs, late?.late_at_ms ?? lateAtMs);
      made.push({ match, turnMs, hasUnsureStart: unsure.has(match.subject) });
    };
    const rerun = await (this.#rerun?.restart(this.#firstNumber, onMatch) ??
      Rerun.open(past.book, this.#store, { shard, configNumber: this.#firstNumber }, onMatch));
    this.#rerun = rerun;

    const endsMs = clocksOf(timelines, ({ clockMs }) => Math.min(clockMs, toMs));
    const course = new Course(sourceSerial, [...this.#switches, ...standstills], endsMs);
    const stepRows = Math.ceil(MAX_STEP_MATCHES / ruleCount);
    let rowCount = 0;
    for await (const rows of workspace.batches<CourseRow>(await course.rowsSql(workspace, where))) {
      for (const row of rows) {
        if (row.leg !== course.leg) await course.enter(rerun, row.leg);
        if (++rowCount % stepRows === 0) rerun.advanceTo(appliedMsOf(row));
        rerun.add(row);
        if (eventsFromMs.has(row.source)) {
          const key = `${row.source} ${row.subject}`;
          if (!seen.has(key) && row.time_ms < (eventsFromMs.get(row.source) ?? 0)) unsure.add(row.subject);
          seen.add(key);
          if (row.source === sourceSerial && unsure.has(row.subject))
            this.unsureTurnsMs.push(appliedMsOf(row));
        }
        if (row.late_at_ms !== null && row.source === sourceSerial) {
          if (made.length > 0) yield made.splice(0);
          lateByOrigin.set(rerun.lastOrigin, row);
          // The clock is there already, so all that this makes comes of the late event.
          lateAtMs = row.late_at_ms;
          rerun.advanceTo(lateAtMs);
          lateAtMs = 0;
        }
        if (made.length > 0) yield made.splice(0);
      }
    }
    await course.enter(rerun);
    yield made;
  }
}
