import type { Match } from '../core/match.ts';

export const HELD_PREFIX = 'held/';
const MAX_PARCEL_MATCHES = 500;
/** With fields at their limit, a parcel must still fit in one changelog record. */
const MAX_PARCEL_BYTES = 4 * 2 ** 20;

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
  /** How many changelog records hold it. */
  storedPieces = 0;
  isDelivered = false;

  constructor(topic: string, sequence: number) {
    this.topic = topic;
    this.sequence = sequence;
  }

  /** Adds one piece of a parcel that a checkpoint holds. */
  restore(matches: readonly Match[]): void {
    for (const match of matches) this.count(match);
    this.matches = null;
    this.isSealed = true;
    this.storedPieces++;
  }

  add(match: Match): void {
    this.matches?.push(match);
    this.count(match);
    if (this.size === MAX_PARCEL_MATCHES) this.isSealed = true;
  }

  /** Keys sort in the order of delivery. */
  keys(): string[] {
    const name = HELD_PREFIX + String(this.sequence).padStart(15, '0');
    return Array.from(
      { length: this.storedPieces },
      (_, piece) => `${name}/${String(piece).padStart(3, '0')}`,
    );
  }

  /** The changelog records that hold it, as JSON Lines. */
  store(): [key: string, value: Buffer][] {
    const pieces = [''];
    for (const match of this.matches ?? []) {
      if (pieces[pieces.length - 1].length > MAX_PARCEL_BYTES) pieces.push('');
      pieces[pieces.length - 1] += `${JSON.stringify(match)}\n`;
    }
    this.storedPieces = pieces.length;
    return this.keys().map((key, piece) => [key, Buffer.from(pieces[piece])]);
  }

  private count({ subscriptionSerial }: Match): void {
    this.counts.set(subscriptionSerial, (this.counts.get(subscriptionSerial) ?? 0) + 1);
    this.size++;
  }
}

export function sequenceOfKey(key: string): number {
  return Number(key.split('/')[1]);
}

export function decodeHeldMatches(value: Buffer): Match[] {
  return value
    .toString()
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}
