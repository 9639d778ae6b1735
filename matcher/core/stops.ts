/**
 * The subscriptions whose matches this shard does not make for now, and the stretches for which it did not. Whoever
 * runs the shard says when a stop begins and ends. The archiver makes the missed matches later.
 *
 * Invariant: each match that is left out has its turn within a stop that is listed here. The list is part of the
 * checkpoint, so after a crash a match is either still covered, or is decided again.
 */
import { decodeVersionedJson, encodeVersionedJson } from '../../shared/format-version.ts';
import { countGroupOf, type StopsStatus } from '../../shared/status/status-record.ts';
import type { Stop, StopCause } from '../../shared/status/stops.ts';
import type { Match } from './match.ts';
import type { Rule } from './rules/rule.ts';
import type { GetState, PutState } from './state/store.ts';

const VERSION = 1;
const HEAD_KEY = 'stops';
/** Of one subscription. Beyond that the oldest two become one, which still covers all that they left out. */
const MAX_STOPS = 8;

interface Head {
  groups: number[];
  reachesMs: [sourceSerial: number, reachMs: number][];
}

type Rows = StopsStatus['rows'];

const keyOf = (group: number): string => `${HEAD_KEY}/${group}`;
const encode = (value: Head | { rows: Rows }): Buffer => Buffer.from(encodeVersionedJson(VERSION, value));
const decode = <Value>(value: Buffer): Value =>
  decodeVersionedJson('list of stops', VERSION, value.toString());

export class Stops {
  /** By subscription serial: the stops that last. */
  readonly open = new Map<number, Stop>();
  /** Changes whenever `open` does. */
  revision = 0;
  /** By group, as the last checkpoint has them. It is replaced, never changed, and so are its rows. */
  checkpointed: ReadonlyMap<number, Rows>;
  readonly bySerial = new Map<number, readonly Stop[]>();
  /** By source serial: how far an advance has set out to take the clock, which moves only once all of it is done. */
  private readonly reachesMs: Map<number, number>;
  private readonly changedGroups = new Set<number>();
  private readonly clockMsOf: (sourceSerial: number) => number;

  constructor(get: GetState, clockMsOf: (sourceSerial: number) => number) {
    const head = get(HEAD_KEY);
    const { groups = [], reachesMs = [] }: Partial<Head> = head ? decode<Head>(head) : {};
    this.clockMsOf = clockMsOf;
    this.reachesMs = new Map(reachesMs);
    this.checkpointed = new Map(
      groups.map((group) => [group, decode<{ rows: Rows }>(get(keyOf(group)) ?? Buffer.alloc(0)).rows]),
    );
    for (const [serial, stops] of [...this.checkpointed.values()].flat()) this.set(serial, stops);
    this.changedGroups.clear();
  }

  get hasChanged(): boolean {
    return this.changedGroups.size > 0;
  }

  causeOf(serial: number): StopCause | undefined {
    return this.open.get(serial)?.cause;
  }

  /** A stopped rule with a cooldown is still tried, since whom it passes now decides what it may send later. */
  skips({ subscription, cooldownMs }: Rule): boolean {
    if (this.open.size === 0) return false;
    const cause = this.causeOf(subscription.serial);
    return cause !== undefined && (cooldownMs === 0 || cause === 'deleted');
  }

  /** A match that has waited for another source may have fired before the stop, which then does not cover it. */
  leavesOut(match: Match, hasWaited: boolean): boolean {
    const stop = this.open.size === 0 ? undefined : this.open.get(match.subscriptionSerial);
    if (stop === undefined || match.isAnnouncement) return false;
    return !hasWaited || (match.timeMs >= stop.fromMs && match.timeMs <= this.reachMsOf(stop.sourceSerial));
  }

  /** It may be called at any moment, even as a match is handed out. Another stop that lasts gives way to this one. */
  begin(serial: number, sourceSerial: number, cause: StopCause): void {
    const open = this.open.get(serial);
    if (open?.cause === cause && open.sourceSerial === sourceSerial) return;
    this.end(serial);
    const stops = [...(this.bySerial.get(serial) ?? [])];
    const number = (stops.at(-1)?.number ?? 0) + 1;
    stops.push({ number, cause, sourceSerial, fromMs: this.clockMsOf(sourceSerial), toMs: null });
    this.set(serial, stops.length > MAX_STOPS ? withOldestJoined(stops) : stops);
  }

  /** Only between two calls of the shard. */
  end(serial: number): void {
    const stop = this.open.get(serial);
    if (stop === undefined) return;
    const toMs = Math.max(stop.fromMs, this.reachMsOf(stop.sourceSerial));
    this.set(serial, (this.bySerial.get(serial) ?? []).with(-1, { ...stop, toMs }));
  }

  forget(serial: number): void {
    if (this.bySerial.has(serial)) this.set(serial, []);
  }

  noteAdvance(sourceSerial: number, clockMs: number): void {
    this.reachesMs.set(sourceSerial, Math.max(clockMs, this.reachesMs.get(sourceSerial) ?? 0));
  }

  checkpoint(put: PutState): void {
    if (!this.hasChanged && this.open.size === 0) return;
    const groups = this.groups();
    for (const group of this.changedGroups) {
      const rows = groups.get(group);
      put(keyOf(group), rows ? encode({ rows }) : null);
    }
    put(HEAD_KEY, this.encodeHead(groups));
    this.changedGroups.clear();
    this.checkpointed = groups;
  }

  /** Any heir may have subjects whose matches were left out, so each gets all the stops. */
  bequeath(put: PutState): void {
    for (const [group, rows] of this.checkpointed) put(keyOf(group), encode({ rows }));
    put(HEAD_KEY, this.encodeHead(this.checkpointed));
  }

  private reachMsOf(sourceSerial: number): number {
    return Math.max(this.clockMsOf(sourceSerial), this.reachesMs.get(sourceSerial) ?? 0);
  }

  private set(serial: number, stops: readonly Stop[]): void {
    const last = stops.at(-1);
    if (last === undefined) this.bySerial.delete(serial);
    else this.bySerial.set(serial, stops);
    if (last?.toMs === null) this.open.set(serial, last);
    else this.open.delete(serial);
    this.changedGroups.add(countGroupOf(serial));
    this.revision++;
  }

  private groups(): Map<number, Rows> {
    const groups = new Map([...this.checkpointed].filter(([group]) => !this.changedGroups.has(group)));
    for (const [serial, stops] of this.bySerial) {
      const group = countGroupOf(serial);
      if (!this.changedGroups.has(group)) continue;
      const rows = groups.get(group) ?? [];
      groups.set(group, rows);
      rows.push([serial, stops]);
    }
    return groups;
  }

  private encodeHead(groups: ReadonlyMap<number, Rows>): Buffer | null {
    const reachesMs = [...this.reachesMs].filter(([serial, reachMs]) => reachMs > this.clockMsOf(serial));
    return groups.size === 0 ? null : encode({ groups: [...groups.keys()], reachesMs });
  }
}

/** Joins the oldest two that have ended, follow each other, and go by the same source's clock. */
function withOldestJoined(stops: readonly Stop[]): readonly Stop[] {
  const at = stops.findIndex(
    (stop, index) => index < stops.length - 2 && stop.sourceSerial === stops[index + 1].sourceSerial,
  );
  return at < 0 ? stops : stops.toSpliced(at, 2, { ...stops[at + 1], fromMs: stops[at].fromMs });
}
