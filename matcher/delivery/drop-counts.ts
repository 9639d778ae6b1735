import type { PutState } from '../core/source-state.ts';

export const DROPS_KEY = 'drops';

export type DropReason = 'suppressed' | 'expired';
export type Drops = Record<DropReason, number>;

function addTo(totals: Map<number, Drops>, serial: number, { suppressed, expired }: Drops): void {
  const total = totals.get(serial) ?? { suppressed: 0, expired: 0 };
  totals.set(serial, { suppressed: total.suppressed + suppressed, expired: total.expired + expired });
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
    for (const [serial, drops] of JSON.parse(value.toString())) {
      for (const totals of [this.stored, this.all]) totals.set(serial, drops);
    }
  }

  of(serial: number): Drops {
    return this.all.get(serial) ?? { suppressed: 0, expired: 0 };
  }

  add(parcelSequence: number, serial: number, reason: DropReason): void {
    const ofParcel = this.unstored.get(parcelSequence) ?? new Map();
    this.unstored.set(parcelSequence, ofParcel);
    for (const totals of [ofParcel, this.all])
      addTo(totals, serial, { suppressed: 0, expired: 0, [reason]: 1 });
    this.unreported.add(serial);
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
    put(DROPS_KEY, Buffer.from(JSON.stringify([...this.stored])));
  }
}
