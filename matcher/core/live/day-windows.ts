/**
 * Each subject's count, sum, minimum or maximum by day. A chain has its newest instants, then its days:
 *
 *     10:04:59 ─▶ 10:01:12 ─▶ 3 May ─▶ 2 May ─▶ 28 April
 *
 * An instant's stamp is its time. A day's is below zero, in the same order as the days, so stamps only fall along
 * a chain. An event is in exactly one entry, and the first entry is always an instant.
 */

import { dayStartMs } from '../../../shared/live-tags/cut-over.ts';
import type { HistoryShard } from '../../../shared/live-tags/history-shard.ts';
import { COMBINE, MAX_WINDOW_DAYS, type WindowTag } from '../../../shared/live-tags/live-tag.ts';
import { SUMS_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import type { Calendar } from '../../../shared/time/calendar.ts';
import type { BlockReader, BlockWriter, SubjectState } from '../state/block.ts';
import { Chains, END, EXACT_MS, MAX_EXACT_ENTRIES, readNumber, writeNumber } from './chains.ts';

/** More than the days up to the year 9999. */
const DAY_STAMP_OFFSET = 2 ** 22;
/** Days kept beyond the window, for matches that are behind the subject's newest event. */
const SPARE_DAYS = 2;

/** It stands for all before its cut-over, and hides the stream's days before `firstStreamDay`. */
export interface LoadedHistory {
  rows: HistoryShard;
  firstStreamDay: number;
}

export class DayWindows implements SubjectState {
  readonly name = 'window';
  readonly version = 1;
  /** Called just before a subject's values expire. */
  onExpiry: (slot: number) => void = () => {};
  history: LoadedHistory | undefined = undefined;
  /** An edit may change it. A longer window has the days that the shorter one had not dropped yet. */
  days: number;
  private readonly chains = new Chains();
  private readonly ofNothing: number | undefined;
  private readonly combine: (a: number, b: number) => number;
  private readonly calendar: Calendar;

  constructor({ kind, days }: WindowTag, calendar: Calendar) {
    this.days = days;
    this.ofNothing = kind === 'count' || kind === 'sum' ? 0 : undefined;
    this.combine = COMBINE[kind];
    this.calendar = calendar;
  }

  /** Events may come in any order. */
  add(slot: number, timeMs: number, value: number): void {
    const { chains } = this;
    this.expire(slot, timeMs);
    this.merge(slot, END, timeMs, value);
    const newestMs = chains.stamps[chains.head(slot)];
    let last = chains.head(slot);
    for (let kept = 1; kept < MAX_EXACT_ENTRIES; kept++) {
      const entry = chains.next[last];
      if (entry === END || chains.stamps[entry] < Math.max(0, newestMs - EXACT_MS)) break;
      last = entry;
    }
    let hasNewDay = false;
    while (chains.next[last] !== END && chains.stamps[chains.next[last]] >= 0) {
      const stamp = this.dayOf(chains.next[last]) - DAY_STAMP_OFFSET;
      if (this.merge(slot, last, stamp, chains.removeAfter(slot, last))) hasNewDay = true;
    }
    if (!hasNewDay) return;
    const oldestDay = this.oldestDayAt(newestMs);
    while (chains.next[last] !== END && this.dayOf(chains.next[last]) >= oldestDay) last = chains.next[last];
    while (chains.next[last] !== END) chains.removeAfter(slot, last);
  }

  /** Over the days that end with that of `timeMs`, without the instants after `throughMs`. */
  valueAt(
    slot: number,
    subject: SubjectKey,
    timeMs: number,
    throughMs: number,
    expiryLineMs: number,
  ): number | undefined {
    const { chains, history, combine } = this;
    const lastDay = this.calendar.day(timeMs);
    const firstDay = lastDay - this.days + 1;
    const firstStreamDay = Math.max(firstDay, history?.firstStreamDay ?? firstDay);
    let result = this.ofNothing;
    const first = this.hasEnded(slot, expiryLineMs) ? END : chains.head(slot);
    for (let entry = first; entry !== END; entry = chains.next[entry]) {
      const day = this.dayOf(entry);
      if (day < firstStreamDay || day > lastDay || chains.stamps[entry] > throughMs) continue;
      result = result === undefined ? chains.values[entry] : combine(result, chains.values[entry]);
    }
    const row = history === undefined ? -1 : history.rows.index.rowOf(subject);
    if (history === undefined || row < 0) return result;
    const { starts, days, values } = history.rows;
    for (let at = starts[row]; at < starts[row + 1]; at++) {
      if (days[at] < firstDay || days[at] > lastDay) continue;
      result = result === undefined ? values[at] : combine(result, values[at]);
    }
    return result;
  }

  /** The times after `fromMs`, through `throughMs`, at which the subject's window may change with no event. */
  turnsBetween(slot: number, fromMs: number, throughMs: number): number[] {
    const { calendar, history } = this;
    const [fromDay, throughDay] = [calendar.day(fromMs), calendar.day(throughMs)];
    if (fromDay === throughDay) return [];
    const head = this.chains.head(slot);
    const newestDay = Math.max(
      head === END ? -Infinity : this.dayOf(head),
      history?.firstStreamDay ?? -Infinity,
    );
    if (newestDay === -Infinity) return [];
    const turnsMs: number[] = [];
    const lastDay = Math.min(throughDay, newestDay + this.days);
    for (let day = Math.max(fromDay + 1, newestDay - MAX_WINDOW_DAYS); day <= lastDay; day++)
      turnsMs.push(dayStartMs(calendar, day));
    return turnsMs;
  }

  write(slot: number, out: BlockWriter): void {
    this.chains.write(slot, out, writeNumber);
  }

  read(slot: number, input: BlockReader): void {
    this.chains.read(slot, input, readNumber);
  }

  expire(slot: number, expiryLineMs: number): boolean {
    const hasEnded = this.hasEnded(slot, expiryLineMs);
    if (!hasEnded) return false;
    this.onExpiry(slot);
    this.clear(slot);
    return true;
  }

  holds(slot: number): boolean {
    return this.chains.head(slot) !== END;
  }

  clear(slot: number): void {
    while (this.chains.head(slot) !== END) this.chains.removeAfter(slot, END);
  }

  /** A subject's days end together, so that a late event that is its newest still finds its whole window. */
  private hasEnded(slot: number, atMs: number): boolean {
    const head = this.chains.head(slot);
    if (head === END || atMs < this.chains.stamps[head] + SUMS_LIFETIME_MS) return false;
    return this.dayOf(head) < this.oldestDayAt(atMs);
  }

  private oldestDayAt(timeMs: number): number {
    return this.calendar.day(timeMs) - this.days + 1 - SPARE_DAYS;
  }

  private dayOf(entry: number): number {
    const stamp = this.chains.stamps[entry];
    return stamp < 0 ? stamp + DAY_STAMP_OFFSET : this.calendar.day(stamp);
  }

  /** Adds the value to the entry with this stamp, somewhere after `from`. Returns whether that entry is new. */
  private merge(slot: number, from: number, stamp: number, value: number): boolean {
    const { chains } = this;
    let previous = from;
    let entry = chains.after(slot, previous);
    for (; entry !== END && chains.stamps[entry] > stamp; entry = chains.next[entry]) previous = entry;
    const isNew = entry === END || chains.stamps[entry] !== stamp;
    if (isNew) chains.insertAfter(slot, previous, stamp, value);
    else chains.values[entry] = this.combine(chains.values[entry], value);
    return isNew;
  }
}
