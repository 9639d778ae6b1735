import type { LiveTagConfig } from '../../../shared/config/change.ts';
import { passes } from '../../../shared/filter/evaluate.ts';
import type { Filter } from '../../../shared/filter/filter.ts';
import { sinceMsOf } from '../../../shared/live-tags/cut-over.ts';
import type { HistoryShard } from '../../../shared/live-tags/history-shard.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import type { Calendar } from '../../../shared/time/calendar.ts';
import type { PastValues, TagValue } from '../across/past-values.ts';
import type { Event } from '../events/event.ts';
import type { Tracker } from '../kinds/tracker.ts';
import { compilePatterns } from '../rules/rule.ts';
import type { SourceState } from '../source-state.ts';
import { DayWindows } from './day-windows.ts';
import { LastValues } from './last-values.ts';

/** Keeps one live tag from its source's events. It fires nothing. */
export class LiveTagTracker implements Tracker {
  config: LiveTagConfig;
  readonly state: readonly [DayWindows | LastValues];
  /** Undefined until the shard has this source, which then has no subjects. */
  source: SourceState | undefined = undefined;
  /** Kept while another source reads the tag. */
  past: PastValues | undefined = undefined;
  private readonly calendar: Calendar;
  private where: Filter;
  private readonly field: string | undefined;
  private sinceMs: number;

  constructor(config: LiveTagConfig, calendar: Calendar) {
    const { body, type } = config;
    this.config = config;
    this.calendar = calendar;
    this.where = compilePatterns(body.where);
    this.field = body.kind === 'count' ? undefined : body.field;
    this.sinceMs = sinceMsOf(body);
    this.state = [
      body.kind === 'last'
        ? new LastValues(type === 'number' ? type : 'string')
        : new DayWindows(body, calendar),
    ];
    this.state[0].onExpiry = (slot) => this.notePast(slot);
  }

  /** Takes an edit that keeps the tag's serial, and so its source, kind and field. */
  reconfigure(config: LiveTagConfig): void {
    if (config === this.config) return;
    const [{ body }, [values]] = [config, this.state];
    this.config = config;
    this.where = compilePatterns(body.where);
    this.sinceMs = sinceMsOf(body);
    if (values instanceof DayWindows && body.kind !== 'last') values.days = body.days;
  }

  setHistory(history: { rows: HistoryShard; untilMs: number } | undefined): void {
    const [values] = this.state;
    if (!(values instanceof DayWindows)) return;
    values.history = history && { rows: history.rows, firstStreamDay: this.calendar.day(history.untilMs) };
  }

  onEvent(slot: number, event: Event, origin: number | string): void {
    if (event.timeMs < this.sinceMs) return;
    if (this.where.patterns.length > 0 && !passes(this.where, { event: event.fields.object })) return;
    const value = this.field === undefined ? 1 : event.fields.valueOrNull(this.field);
    if (typeof value === 'object' || (this.config.type === 'number') !== (typeof value === 'number')) return;
    const values = this.state[0];
    if (values instanceof LastValues && typeof origin !== 'number') return;
    this.notePast(slot, event.timeMs);
    if (values instanceof DayWindows) values.add(slot, event.timeMs, Number(value));
    else values.set(slot, event.timeMs, typeof value === 'boolean' ? String(value) : value);
  }

  /**
   * For a match of `reader` at `timeMs`. Its own source has applied the events up to the one that fires, and no
   * order holds between sources, so another's events of that same instant are left out.
   */
  valueAt(subject: SubjectKey, timeMs: number, reader: SourceState): TagValue {
    const { past, source } = this;
    const isOwn = reader === source;
    const noted = isOwn || past === undefined ? null : past.valueAt(subject, timeMs);
    if (noted !== null) return noted;
    const slot = source?.subjects.table.find(subject) ?? -1;
    // What expires is noted first, so a reader that the past covers need not take it for gone.
    const isCovered = !isOwn && past !== undefined && timeMs >= past.fromMs;
    const expiryLineMs = isCovered ? 0 : (source?.subjects.expiryLineMsOf(slot) ?? 0);
    return this.keptValueAt(slot, subject, timeMs, isOwn ? timeMs : timeMs - 1, expiryLineMs);
  }

  private keptValueAt(
    slot: number,
    subject: SubjectKey,
    timeMs: number,
    throughMs: number,
    expiryLineMs: number,
  ): TagValue {
    const values = this.state[0];
    if (values instanceof LastValues) return values.valueAt(slot, throughMs, expiryLineMs);
    const value = values.valueAt(slot, subject, timeMs, throughMs, expiryLineMs);
    // A sum can pass the largest number, and JSON has no infinity.
    return Number.isFinite(value) ? value : undefined;
  }

  /**
   * Notes what other sources see until the subject's values change, by an event at `eventMs` or else by expiry. A late
   * event counts only from the clock on: a reader that was not behind has been told the earlier values already.
   */
  private notePast(slot: number, eventMs?: number): void {
    const { past, source } = this;
    if (past === undefined || source === undefined) return;
    const lastMs = Math.max(eventMs ?? 0, source.clockMs);
    if (lastMs < past.fromMs) return;
    const subject = source.subjects.table.keyAt(slot);
    const firstMs = past.unnotedFromMs(subject);
    if (firstMs > lastMs) return;
    const note = (throughMs: number): void =>
      past.note(subject, throughMs, this.keptValueAt(slot, subject, throughMs, throughMs - 1, 0));
    for (const turnMs of this.state[0].turnsBetween(slot, firstMs, lastMs)) note(turnMs - 1);
    if (eventMs !== undefined) note(lastMs);
  }
}
