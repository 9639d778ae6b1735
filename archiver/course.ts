/**
 * Takes several sources through a rerun as their shard did. How far one is ahead of another changes no match, except
 * at a milestone: a change of config, or the end of a standstill. The archive has every clock at those.
 *
 *     the rule's source   ━━━━━━━━━━━━━━┫━━━━━━━━━━━┫━━━━━━━━━━┫
 *     a tag's source      ━━━━━━━━┫━━━━━━━━━┫ stands ┣━━━━━━━━━━━━━━━━┫
 *                           leg 0      leg 1               leg 2
 *
 * Within a leg the sources go in step, and each stops at its reach for that leg. A reach is a clock, with half a
 * millisecond more if it takes in the late events that came at that clock.
 */
import type { Clocks, Standstill } from './archive/stall-follower.ts';
import { APPLIED_ORDER, type Rerun, type SourcedRow } from './rerun.ts';
import type { Workspace } from './workspace.ts';

const WITH_LATE_EVENTS = 0.5;

export interface ConfigSwitch {
  configNumber: number;
  clocksMs: Clocks;
}
type Milestone = ConfigSwitch | Standstill;

export type CourseRow = SourcedRow & { leg: number };

const isStandstillOf = (milestone: Milestone, serial: number): milestone is Standstill =>
  'sourceSerial' in milestone && milestone.sourceSerial === serial;

const configNumberOf = (milestone: Milestone): number | undefined =>
  'configNumber' in milestone ? milestone.configNumber : undefined;

/** At a switch, another source's late events of that clock go first, unless a standstill says that they came later. */
function reachOf(milestone: Milestone, serial: number, readerSerial: number): number {
  const seesLate = isStandstillOf(milestone, serial)
    ? milestone.lateEventsSeen !== 'none'
    : serial !== readerSerial;
  return (milestone.clocksMs[serial] ?? 0) + (seesLate ? WITH_LATE_EVENTS : 0);
}

interface Leg {
  /** By source serial. */
  reaches: Record<number, number>;
  /** The sources that no match waits for, once they have come that far. */
  standing: number[];
  /** The config that follows it, if that is new. */
  configNumber?: number;
}

export class Course {
  /** The one that the rerun is in. */
  leg = -1;
  private readonly readerSerial: number;
  private readonly serials: number[];
  private readonly legs: Leg[];

  /** It ends at `endsMs`, which has a clock for the reader and for each source of its live tags. */
  constructor(readerSerial: number, milestones: readonly Milestone[], endsMs: Clocks) {
    const serials = Object.keys(endsMs).map(Number);
    const others = serials.filter((serial) => serial !== readerSerial);
    // Clocks only rise, so whichever first differs gives the order. At the same clocks, a standstill ends first.
    const lastFirst = milestones.toSorted(
      (a, b) =>
        [readerSerial, ...others]
          .map((serial) => (b.clocksMs[serial] ?? 0) - (a.clocksMs[serial] ?? 0))
          .find(Boolean) ?? (configNumberOf(b) ?? 0) - (configNumberOf(a) ?? 0),
    );
    let next: Leg = {
      reaches: Object.fromEntries(serials.map((serial) => [serial, endsMs[serial] + WITH_LATE_EVENTS])),
      standing: others,
    };
    const legs = [next];
    for (const milestone of lastFirst) {
      const later = next;
      // A standstill says how far the reader had come, and nothing of a third source.
      const isBound = (serial: number): boolean =>
        'configNumber' in milestone || serial === readerSerial || isStandstillOf(milestone, serial);
      const reaches = Object.fromEntries(
        serials.map((serial) => [
          serial,
          Math.min(
            later.reaches[serial],
            isBound(serial) ? reachOf(milestone, serial, readerSerial) : Infinity,
          ),
        ]),
      );
      const standing = others.filter(
        (serial) =>
          isStandstillOf(milestone, serial) ||
          (later.standing.includes(serial) &&
            Math.floor(reaches[serial]) === Math.floor(later.reaches[serial])),
      );
      next = {
        reaches,
        standing,
        configNumber: configNumberOf(milestone),
      };
      legs.push(next);
    }
    this.readerSerial = readerSerial;
    this.serials = serials;
    this.legs = legs.reverse();
  }

  /** Returns a query for those rows of `sourced` that meet `where` and that the course applies, in order. */
  async rowsSql(workspace: Workspace, where: string): Promise<string> {
    const { legs } = this;
    const starts = this.serials.flatMap((serial) => {
      const legFrom = new Map([
        [0, 0],
        ...legs.map(({ reaches }, leg): [number, number] => [reaches[serial], leg + 1]),
      ]);
      return [...legFrom].map(([from_reach, leg]) => ({ serial, from_reach, leg }));
    });
    await workspace.loadRows('legs', { serial: 'BIGINT', from_reach: 'DOUBLE', leg: 'INTEGER' }, starts);
    return `
      SELECT s.* EXCLUDE (reach), leg
      FROM (SELECT *, coalesce(late_at_ms, time_ms::DOUBLE + ${WITH_LATE_EVENTS}) AS reach FROM sourced WHERE ${where}) s
      ASOF JOIN legs ON source = serial AND reach >= from_reach
      WHERE leg < ${legs.length} ORDER BY leg, ${APPLIED_ORDER}`;
  }

  /** Call it before adding a row of that leg. With no leg, it runs to the end. */
  async enter(rerun: Rerun, leg = this.legs.length): Promise<void> {
    while (this.leg < leg) {
      const [ended, next]: (Leg | undefined)[] = [this.legs[this.leg], this.legs[++this.leg]];
      if (ended) rerun.advanceTo(Math.floor(Math.max(...Object.values(ended.reaches))));
      if (ended?.configNumber !== undefined) await rerun.switchTo(ended.configNumber);
      if (!next) continue;
      const clocksMs = Object.fromEntries(
        this.serials.map((serial) => [serial, Math.floor(next.reaches[serial])]),
      );
      rerun.limit({ readerSerial: this.readerSerial, clocksMs, standing: next.standing });
    }
  }
}
