import { joinRuns, type MatchRun } from '../../shared/status/match-runs.ts';
import type { Match } from '../core/match.ts';

export const HELD_PREFIX = 'held/';
const MAX_PARCEL_MATCHES = 500;

export const encodeParcel = (matches: readonly Match[]): Buffer => Buffer.from(JSON.stringify(matches));
export const decodeParcel = (value: Buffer): Match[] => JSON.parse(value.toString());

/** A run of one topic's matches: the unit that is sent, and that a checkpoint holds if it could not be. */
export class Parcel {
  readonly openedAtMs = Date.now();
  readonly topic: string;
  readonly subscriber: string;
  readonly sequence: number;
  /** Of its matches, by subscription serial. */
  readonly runs = new Map<number, MatchRun>();
  size = 0;
  firstExpiryMs = Infinity;
  /** The policy's revision when its matches were last judged. */
  judgedAt = -1;
  /** No match may be added. */
  isSealed = false;
  /** A checkpoint holds it, or is about to. */
  isStored = false;
  /** Null while the local copy of the checkpoint has them, so that holding costs disk and not memory. */
  private matches: Match[] | null = [];
  private storage: 'outdated' | 'being written' | 'current' = 'outdated';
  private users = 0;
  private lastUse: Promise<unknown> = Promise.resolve();

  constructor({ topic, subscriber }: Match, sequence: number) {
    this.topic = topic;
    this.subscriber = subscriber;
    this.sequence = sequence;
  }

  static restored(key: string, value: Buffer): Parcel {
    const matches = decodeParcel(value);
    const parcel = new Parcel(matches[0], Number(key.slice(HELD_PREFIX.length)));
    for (const match of matches) parcel.add(match);
    parcel.matches = null;
    parcel.storage = 'current';
    parcel.isSealed = parcel.isStored = true;
    return parcel;
  }

  /** Keys sort in the order of delivery. */
  get key(): string {
    return HELD_PREFIX + String(this.sequence).padStart(15, '0');
  }

  add(match: Match): void {
    this.matches?.push(match);
    const run: MatchRun = [match.timeMs, match.timeMs, 1];
    const known = this.runs.get(match.subscriptionSerial);
    this.runs.set(match.subscriptionSerial, known ? joinRuns(known, run) : run);
    this.firstExpiryMs = Math.min(this.firstExpiryMs, match.expiresAtMs ?? Infinity);
    this.judgedAt = -1;
    if (++this.size === MAX_PARCEL_MATCHES) this.isSealed = true;
  }

  /** Lends its matches to one user at a time, so that none is dropped while it is being sent. */
  use<T>(
    load: (key: string) => Promise<Buffer>,
    work: (matches: () => readonly Match[]) => T | Promise<T>,
  ): Promise<T> {
    this.users++;
    const use = this.lastUse.then(async () => {
      this.matches ??= decodeParcel(await load(this.key));
      return work(() => this.matches ?? []);
    });
    this.lastUse = use.catch(() => {});
    return use.finally(() => {
      this.users--;
      this.unloadIfIdle();
    });
  }

  /** Only within `use`. */
  remove(gone: ReadonlySet<Match>): void {
    const kept = (this.matches ?? []).filter((match) => !gone.has(match));
    this.matches = [];
    this.runs.clear();
    this.size = 0;
    this.firstExpiryMs = Infinity;
    this.storage = 'outdated';
    const { judgedAt } = this;
    for (const match of kept) this.add(match);
    this.judgedAt = judgedAt;
  }

  /** Returns its matches as they are now, for the checkpoint. That list never changes, as the parcel is sealed. */
  store(): readonly Match[] {
    this.isStored = true;
    this.storage = 'being written';
    return this.matches ?? [];
  }

  /** Call once the local copy has what `store` returned. */
  noteWritten(): void {
    if (this.storage === 'being written') this.storage = 'current';
    this.unloadIfIdle();
  }

  private unloadIfIdle(): void {
    if (this.users === 0 && this.storage === 'current' && this.size > 0) this.matches = null;
  }
}
