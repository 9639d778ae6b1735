/**
 * Each subject's last value of a field, with its latest changes, newest first:
 *
 *     10:04:59 "5G" ─▶ 10:01:12 "4G" ─▶ EARLIER "5G"
 *
 * The oldest is stamped EARLIER once anything before it has been dropped: a match from further back then sees the
 * nearest value that is known, and not a missing tag. A text is stored once, and entries hold its number.
 */
import { READING_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { BlockReader, BlockWriter, SubjectState } from '../state/block.ts';
import { RowAllocator, withRoomFor } from '../state/columns.ts';
import { LastTimes } from '../state/last-times.ts';
import { Chains, END, EXACT_MS, MAX_EXACT_ENTRIES, readNumber, writeNumber } from './chains.ts';

const EARLIER = -1;

/** Texts with their counts of users, so that one that nobody has any more takes no memory. */
class TextPool {
  readonly texts: string[] = [];
  private readonly codes = new Map<string, number>();
  private users = new Uint32Array(0);
  private readonly rows = new RowAllocator();

  take(text: string): number {
    let code = this.codes.get(text);
    if (code === undefined) {
      code = this.rows.take();
      this.codes.set(text, code);
      this.texts[code] = text;
      this.users = withRoomFor(this.users, code);
    }
    this.users[code]++;
    return code;
  }

  release(code: number): void {
    if (--this.users[code] > 0) return;
    this.codes.delete(this.texts[code]);
    this.texts[code] = '';
    this.rows.release(code);
  }
}

export class LastValues implements SubjectState {
  readonly name = 'last-value';
  readonly version = 2;
  /** Called just before a subject's values expire. */
  onExpiry: (slot: number) => void = () => {};
  /** A value lasts from its last reading, though that changed nothing. */
  private readonly readTimes = new LastTimes();
  private readonly chains = new Chains();
  private readonly pool: TextPool | undefined;
  private readonly writeValue = writeNumber;
  private readonly readValue = readNumber;

  constructor(type: 'string' | 'number') {
    if (type === 'number') return;
    const pool = new TextPool();
    this.pool = pool;
    // As JSON, since UTF-8 cannot hold half a surrogate pair.
    this.writeValue = (code, out) => out.text(JSON.stringify(pool.texts[code]));
    this.readValue = (input) => pool.take(JSON.parse(input.text()));
  }

  /** The value has this tag's type, and is no older than the subject's last. */
  set(slot: number, timeMs: number, value: string | number): void {
    const { chains, pool } = this;
    this.expire(slot, timeMs);
    this.readTimes.set(slot, timeMs);
    const head = chains.head(slot);
    if (head !== END && this.valueIn(head) === value) return;
    if (head !== END && chains.stamps[head] === timeMs) this.removeAfter(slot, END);
    let last = chains.insertAfter(slot, END, timeMs, pool?.take(String(value)) ?? Number(value));
    for (let kept = 1; kept <= MAX_EXACT_ENTRIES && chains.stamps[last] >= timeMs - EXACT_MS; kept++) {
      if (chains.next[last] === END) return;
      last = chains.next[last];
    }
    if (chains.next[last] !== END) chains.stamps[last] = EARLIER;
    while (chains.next[last] !== END) this.removeAfter(slot, last);
  }

  valueAt(slot: number, throughMs: number, expiryLineMs: number): string | number | undefined {
    if (this.readTimes.hasEnded(slot, READING_LIFETIME_MS, Math.max(throughMs, expiryLineMs)))
      return undefined;
    const { chains } = this;
    let entry = chains.head(slot);
    while (entry !== END && chains.stamps[entry] > throughMs) entry = chains.next[entry];
    return entry === END ? undefined : this.valueIn(entry);
  }

  /** The time, if it is after `fromMs` and through `throughMs`, from which another source finds the value gone. */
  turnsBetween(slot: number, fromMs: number, throughMs: number): number[] {
    const goneMs = this.holds(slot) ? this.readTimes.of(slot) + READING_LIFETIME_MS + 1 : Infinity;
    return goneMs > fromMs && goneMs <= throughMs ? [goneMs] : [];
  }

  write(slot: number, out: BlockWriter): void {
    this.chains.write(slot, out, this.writeValue);
    if (this.holds(slot)) this.readTimes.write(slot, out);
  }

  read(slot: number, input: BlockReader, version: number): void {
    this.chains.read(slot, input, this.readValue);
    if (!this.holds(slot)) return;
    if (version === 1) this.readTimes.set(slot, input.newestMs);
    else this.readTimes.read(slot, input);
  }

  expire(slot: number, expiryLineMs: number): boolean {
    const hasEnded = this.readTimes.hasEnded(slot, READING_LIFETIME_MS, expiryLineMs);
    if (!hasEnded) return false;
    this.onExpiry(slot);
    this.clear(slot);
    return true;
  }

  holds(slot: number): boolean {
    return this.chains.head(slot) !== END;
  }

  clear(slot: number): void {
    while (this.holds(slot)) this.removeAfter(slot, END);
    this.readTimes.clear(slot);
  }

  private valueIn(entry: number): string | number {
    const value = this.chains.values[entry];
    return this.pool === undefined ? value : this.pool.texts[value];
  }

  private removeAfter(slot: number, previous: number): void {
    const value = this.chains.removeAfter(slot, previous);
    this.pool?.release(value);
  }
}
