import { decodeVersionedJson, encodeVersionedJson } from '../../shared/format-version.ts';
import type { ShardId } from '../../shared/layout.ts';
import { compactRuns, type MatchRun, type ShardRun } from '../../shared/status/match-runs.ts';
import type { Match } from '../core/match.ts';
import type { PutState } from '../core/source-state.ts';

export const DROPS_KEY = 'drops';
/** Version 0.1.0 did not write it, so its drops have no times. */
export const DROP_TIMES_KEY = 'drop-times';
const DROP_TIMES_VERSION = 1;

export type DropReason = 'suppressed' | 'expired';
export type Drops = Record<DropReason, number> & {
  runs: readonly MatchRun[];
  /** Those of the shard's ancestors. Whose the matches were is not known, so they keep the shard that made them. */
  inherited: readonly ShardRun[];
};

interface StoredTimes {
  runs: [serial: number, runs: readonly MatchRun[], inherited?: readonly ShardRun[]][];
}

const decodeTimes = (value: Buffer): StoredTimes =>
  decodeVersionedJson('list of dropped matches', DROP_TIMES_VERSION, value.toString());
const encodeTimes = (times: StoredTimes): Buffer =>
  Buffer.from(encodeVersionedJson(DROP_TIMES_VERSION, times));

/** A parent's stored times, as its eldest heir holds them. */
export function inheritDropTimes(value: Buffer, { index, shardCount }: ShardId): Buffer {
  return encodeTimes({
    runs: decodeTimes(value).runs.map(([serial, runs, inherited = []]) => [
      serial,
      [],
      [...inherited, ...runs.map((run): ShardRun => [index, ...run, shardCount])],
    ]),
  });
}

const NO_DROPS: Drops = { suppressed: 0, expired: 0, runs: [], inherited: [] };

function addTo(totals: Map<number, Drops>, serial: number, more: Partial<Drops>): void {
  const { suppressed, expired, runs, inherited } = totals.get(serial) ?? NO_DROPS;
  totals.set(serial, {
    suppressed: suppressed + (more.suppressed ?? 0),
    expired: expired + (more.expired ?? 0),
    runs: compactRuns(runs.concat(more.runs ?? [])),
    inherited: inherited.concat(more.inherited ?? []),
  });
}

/**
 * The matches that were made and then not delivered, by subscription serial. A drop is stored with the first
 * checkpoint that includes its match, so that after a crash it is either remembered or made again, never both.
 */
export class DropCounts {
  /** The subscriptions whose counts changed since a reporter last cleared this. */
  readonly unreported = new Set<number>();
  private readonly stored = new Map<number, Drops>();
  private readonly all = new Map<number, Drops>();
  /** By the sequence of the parcel. */
  private readonly unstored = new Map<number, Map<number, Drops>>();

  restore(value: Buffer): void {
    for (const [serial, counts] of JSON.parse(value.toString())) this.addStored(serial, counts);
  }

  restoreTimes(value: Buffer): void {
    for (const [serial, runs, inherited] of decodeTimes(value).runs)
      this.addStored(serial, { runs, inherited });
  }

  of(serial: number): Drops {
    return this.all.get(serial) ?? NO_DROPS;
  }

  add(
    parcelSequence: number,
    matches: readonly Pick<Match, 'subscriptionSerial' | 'timeMs'>[],
    reason: DropReason,
  ): void {
    const ofParcel = this.unstored.get(parcelSequence) ?? new Map();
    this.unstored.set(parcelSequence, ofParcel);
    const bySerial = new Map<number, MatchRun[]>();
    for (const { subscriptionSerial, timeMs } of matches) {
      const runs = bySerial.get(subscriptionSerial) ?? [];
      bySerial.set(subscriptionSerial, runs);
      runs.push([timeMs, timeMs, 1]);
    }
    for (const [serial, runs] of bySerial) {
      for (const totals of [ofParcel, this.all]) addTo(totals, serial, { [reason]: runs.length, runs });
      this.unreported.add(serial);
    }
  }

  /** Puts the drops of the parcels before `endSequence`, and forgets the subscriptions that are gone. */
  checkpoint(endSequence: number, exists: (serial: number) => boolean, put: PutState): void {
    const due = [...this.unstored].filter(([sequence]) => sequence < endSequence);
    if (due.length === 0) return;
    for (const [sequence, ofParcel] of due) {
      for (const [serial, drops] of ofParcel) addTo(this.stored, serial, drops);
      this.unstored.delete(sequence);
    }
    for (const serial of this.stored.keys()) {
      if (!exists(serial)) for (const totals of [this.stored, this.all]) totals.delete(serial);
    }
    const counts = [...this.stored].map(([serial, { suppressed, expired }]) => [
      serial,
      { suppressed, expired },
    ]);
    const runs = [...this.stored].map(([serial, { runs, inherited }]): StoredTimes['runs'][number] =>
      inherited.length > 0 ? [serial, runs, inherited] : [serial, runs],
    );
    put(DROPS_KEY, Buffer.from(JSON.stringify(counts)));
    put(DROP_TIMES_KEY, encodeTimes({ runs }));
  }

  private addStored(serial: number, drops: Partial<Drops>): void {
    for (const totals of [this.stored, this.all]) addTo(totals, serial, drops);
  }
}
