import { gunzipSync, gzipSync } from 'node:zlib';
import type { Match } from '../core/match.ts';
import { MatchTally } from './match-tally.ts';

export const HELD_PREFIX = 'held/';
const MAX_PARCEL_MATCHES = 500;
/** A few matches have too little in common to be worth compressing. */
const MIN_COMPRESSED_BYTES = 8192;
const JSON_LIST_START = '['.charCodeAt(0);

export function encodeParcel(matches: readonly Match[]): Buffer {
  const json = Buffer.from(JSON.stringify(matches));
  return json.length < MIN_COMPRESSED_BYTES ? json : gzipSync(json, { level: 1 });
}

export function decodeParcel(value: Buffer): Match[] {
  return JSON.parse((value[0] === JSON_LIST_START ? value : gunzipSync(value)).toString());
}

/**
 * A run of one topic's matches: the unit that is sent, and that a checkpoint holds if it could not be.
 * The longer it waits, the less memory it takes:
 *
 *     loose, as objects ──▶ encoded, as a checkpoint has it ──▶ only in the local copy of the checkpoint
 */
export class Parcel {
  readonly openedAtMs = Date.now();
  readonly topic: string;
  readonly subscriber: string;
  readonly sequence: number;
  tally = new MatchTally();
  firstExpiryMs = Infinity;
  /** The policy's revision when its matches were last judged. */
  judgedAt = -1;
  /** The first and the last of its matches' places in the line for their subscriber's rate, or 0 if they have none. */
  readonly firstTicket: number;
  lastTicket = 0;
  /** Subjects that have been erased since its matches were last looked at. */
  erasures: ReadonlySet<string>[] = [];
  /** No match may be added. */
  isSealed = false;
  /** A checkpoint holds it, or is about to. */
  isStored = false;
  /** It has been neither encoded nor stored yet. */
  isLoose = true;
  private matches: Match[] | null = [];
  private encoded: Buffer | null = null;
  private storage: 'outdated' | 'being written' | 'current' = 'outdated';
  private users = 0;

  constructor({ topic, subscriber }: Match, sequence: number, firstTicket = 0) {
    this.topic = topic;
    this.subscriber = subscriber;
    this.sequence = sequence;
    this.firstTicket = firstTicket;
  }

  static restored(key: string, value: Buffer): Parcel {
    const matches = decodeParcel(value);
    const parcel = new Parcel(matches[0], Number(key.slice(HELD_PREFIX.length)));
    for (const match of matches) parcel.add(match);
    parcel.matches = null;
    parcel.storage = 'current';
    parcel.isSealed = parcel.isStored = true;
    parcel.isLoose = false;
    return parcel;
  }

  /** Keys sort in the order of delivery. */
  get key(): string {
    return HELD_PREFIX + String(this.sequence).padStart(15, '0');
  }

  get size(): number {
    return this.tally.count;
  }

  get encodedBytes(): number {
    return this.encoded?.length ?? 0;
  }

  /** Its matches, if they are in memory as objects. They always are within `use`. */
  get atHand(): readonly Match[] {
    return this.matches ?? [];
  }

  add(match: Match): void {
    this.matches?.push(match);
    this.tally.add(match.subscriptionSerial, match.timeMs, match.timeMs, 1);
    this.firstExpiryMs = Math.min(this.firstExpiryMs, match.expiresAtMs ?? Infinity);
    this.judgedAt = -1;
    if (this.size === MAX_PARCEL_MATCHES) this.isSealed = true;
  }

  /** Keeps its matches at hand, as the same objects, while `work` runs. Others may remove some meanwhile. */
  async use<T>(load: (key: string) => Promise<Buffer>, work: () => T | Promise<T>): Promise<T> {
    this.users++;
    try {
      if (this.matches === null) {
        const value = this.encoded ?? (await load(this.key));
        this.matches ??= decodeParcel(value);
      }
      return await work();
    } finally {
      this.users--;
      this.putAwayIfIdle();
    }
  }

  /** Of the matches at hand. Returns those that it removed. */
  remove(isGone: (match: Match) => boolean): Match[] {
    const [gone, kept]: Match[][] = [[], []];
    for (const match of this.atHand) (isGone(match) ? gone : kept).push(match);
    if (gone.length === 0) return gone;
    this.matches = [];
    this.encoded = null;
    this.tally = new MatchTally();
    this.firstExpiryMs = Infinity;
    this.storage = 'outdated';
    const { judgedAt } = this;
    for (const match of kept) this.add(match);
    this.judgedAt = judgedAt;
    return gone;
  }

  encode(): void {
    this.isSealed = true;
    this.isLoose = false;
    this.putAwayIfIdle();
  }

  /** Returns what gives its matches as they are now, for the checkpoint, or null if it has none. It must be sealed. */
  store(): () => Buffer | null {
    const { atHand, encoded } = this;
    this.isStored = true;
    this.isLoose = false;
    this.storage = 'being written';
    return () => encoded ?? (atHand.length === 0 ? null : encodeParcel(atHand));
  }

  /** Call once the local copy has what `store` gave. */
  noteWritten(): void {
    if (this.storage === 'being written') this.storage = 'current';
    this.putAwayIfIdle();
  }

  private putAwayIfIdle(): void {
    if (this.users > 0 || this.isLoose || this.size === 0 || this.storage === 'being written') return;
    this.encoded = this.storage === 'current' ? null : (this.encoded ?? encodeParcel(this.atHand));
    this.matches = null;
  }
}
