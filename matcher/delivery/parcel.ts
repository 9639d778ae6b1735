import type { Match } from '../core/match.ts';

export const HELD_PREFIX = 'held/';
const MAX_PARCEL_MATCHES = 500;

/** A run of one topic's matches: the unit that is sent, and that a checkpoint holds if it could not be. */
export class Parcel {
  readonly topic: string;
  readonly sequence: number;
  /** Null once the local copy of the checkpoint has them, so that holding costs disk and not memory. */
  matches: Match[] | null = [];
  /** Of its matches, by subscription serial. */
  readonly counts = new Map<number, number>();
  size = 0;
  /** No match may be added. */
  isSealed = false;
  /** A checkpoint holds it, or is about to. */
  isStored = false;
  isDelivered = false;

  constructor(topic: string, sequence: number) {
    this.topic = topic;
    this.sequence = sequence;
  }

  static restored(key: string, value: Buffer): Parcel {
    const matches = decodeHeldMatches(value);
    const parcel = new Parcel(matches[0].topic, Number(key.slice(HELD_PREFIX.length)));
    for (const match of matches) parcel.add(match);
    parcel.matches = null;
    parcel.isSealed = parcel.isStored = true;
    return parcel;
  }

  add(match: Match): void {
    this.matches?.push(match);
    this.counts.set(match.subscriptionSerial, (this.counts.get(match.subscriptionSerial) ?? 0) + 1);
    if (++this.size === MAX_PARCEL_MATCHES) this.isSealed = true;
  }

  /** Keys sort in the order of delivery. */
  get key(): string {
    return HELD_PREFIX + String(this.sequence).padStart(15, '0');
  }

  store(): Buffer {
    this.isStored = true;
    return Buffer.from(JSON.stringify(this.matches));
  }
}

export function decodeHeldMatches(value: Buffer): Match[] {
  return JSON.parse(value.toString());
}
