/**
 * What one live tag was, for readers that are behind its source. Just before a subject's value changes, the value
 * that it had is noted, with the last time at which a match would have seen it:
 *
 *     newest[subject] ─▶ (through 10:07, 12) ─▶ (through 10:02, 5) ─▶ (through 09:58, 0)
 *
 * A match at 10:01 sees 5, and one after 10:07 sees the tag itself. Keeping the events instead would add them up in
 * another order for a reader that is behind, and its sums would differ in their last digit.
 */

import type { SubjectKey } from '../../../shared/subject.ts';
import { ByteReader, ByteWriter } from '../bytes.ts';
import type { Segment, StoredSegments, SubjectTest } from './segments.ts';

export type TagValue = string | number | undefined;

/** For each tag in each shard. Past it, the oldest are dropped. */
const MAX_PAST_VALUES = 2 ** 20;
const SEGMENT_ROWS = 1024;
const NONE = -1;
const VALUE_TYPE = { missing: 0, count: 1, number: 2, text: 3 } as const;

class ValueSegment implements Segment {
  readonly id: number;
  isChanged = true;
  latestMs = 0;
  readonly subjects: SubjectKey[] = [];
  readonly values: TagValue[] = [];
  readonly throughMs: number[] = [];
  /** The position of the subject's note before this one. */
  readonly earlier: number[] = [];

  constructor(id: number) {
    this.id = id;
  }

  encode(isWanted: SubjectTest): Buffer {
    const out = new ByteWriter();
    let previousMs = 0;
    this.subjects.forEach((subject, row) => {
      if (!isWanted(subject)) return;
      out.subject(subject);
      out.signed(this.throughMs[row] - previousMs);
      previousMs = this.throughMs[row];
      writeValue(this.values[row], out);
    });
    return out.take();
  }
}

export class PastValues {
  /** It has what a match at this time or later needs, and notes nothing for earlier ones. */
  fromMs: number;
  /** The latest time whose values were dropped for lack of room. */
  overflowedThroughMs = -1;
  /** How often those were asked for. For whoever reports it, and sets it back to 0. */
  missCount = 0;
  /** Their ids follow one another, and a note's position is its segment's id × SEGMENT_ROWS + its row. */
  segments: ValueSegment[] = [];
  private readonly newest = new Map<SubjectKey, number>();
  private readonly maxSegments: number;

  constructor(fromMs: number, stored: StoredSegments = [], maxValues = MAX_PAST_VALUES) {
    this.fromMs = fromMs;
    this.maxSegments = Math.ceil(maxValues / SEGMENT_ROWS);
    this.load(stored);
  }

  /** The earliest time for which the subject's value may be needed, and is not noted yet. */
  unnotedFromMs(subject: SubjectKey): number {
    const position = this.newest.get(subject) ?? NONE;
    const throughMs = this.segmentAt(position)?.throughMs[position % SEGMENT_ROWS] ?? -Infinity;
    return Math.max(this.fromMs, throughMs + 1);
  }

  /** `throughMs` must be later than in the subject's last note. */
  note(subject: SubjectKey, throughMs: number, value: TagValue): void {
    let segment = this.segments.at(-1);
    if (segment === undefined || segment.subjects.length === SEGMENT_ROWS) {
      segment = new ValueSegment((segment?.id ?? -1) + 1);
      this.segments.push(segment);
    }
    this.append(segment, subject, throughMs, value);
    if (this.segments.length <= this.maxSegments) return;
    this.overflowedThroughMs = Math.max(this.overflowedThroughMs, this.segments[0].latestMs);
    this.fromMs = Math.max(this.fromMs, this.overflowedThroughMs + 1);
    this.dropOldest();
  }

  /** Null if the value has not changed since, or if that time is too long ago. */
  valueAt(subject: SubjectKey, timeMs: number): TagValue | null {
    let value: TagValue | null = null;
    if (timeMs <= this.overflowedThroughMs) this.missCount++;
    for (let position = timeMs < this.fromMs ? NONE : (this.newest.get(subject) ?? NONE); ; ) {
      const [segment, row] = [this.segmentAt(position), position % SEGMENT_ROWS];
      if (segment === undefined || segment.throughMs[row] < timeMs) return value;
      value = segment.values[row];
      position = segment.earlier[row];
    }
  }

  /** A new reader may need more than the others did. It can have that from `clockMs` on, the tag's source's clock. */
  keepFrom(neededMs: number, clockMs: number): void {
    this.fromMs = Math.max(neededMs, Math.min(this.fromMs, Math.max(clockMs, this.overflowedThroughMs + 1)));
    while (this.segments.length > 0 && this.segments[0].latestMs < this.fromMs) this.dropOldest();
  }

  erase(subjects: ReadonlySet<SubjectKey>): void {
    if (![...subjects].some((subject) => this.newest.has(subject))) return;
    const earlier = this.segments;
    const isKept = (subject: SubjectKey): boolean => !subjects.has(subject);
    this.load(earlier.map((segment) => [segment.id, segment.encode(isKept)]));
    this.segments.forEach((segment, index) => {
      segment.isChanged =
        earlier[index].isChanged || segment.subjects.length < earlier[index].subjects.length;
    });
  }

  private load(stored: StoredSegments): void {
    this.newest.clear();
    this.segments = stored.map(([id, bytes]) => {
      const segment = new ValueSegment(id);
      for (let input = new ByteReader(bytes), throughMs = 0; !input.done; ) {
        const subject = input.subject();
        throughMs += input.signed();
        this.append(segment, subject, throughMs, readValue(input));
      }
      segment.isChanged = false;
      return segment;
    });
  }

  private append(segment: ValueSegment, subject: SubjectKey, throughMs: number, value: TagValue): void {
    segment.earlier.push(this.newest.get(subject) ?? NONE);
    this.newest.set(subject, segment.id * SEGMENT_ROWS + segment.subjects.length);
    segment.subjects.push(subject);
    segment.throughMs.push(throughMs);
    segment.values.push(value);
    segment.latestMs = Math.max(segment.latestMs, throughMs);
    segment.isChanged = true;
  }

  private dropOldest(): void {
    const [{ id, subjects }] = this.segments.splice(0, 1);
    subjects.forEach((subject, row) => {
      if (this.newest.get(subject) === id * SEGMENT_ROWS + row) this.newest.delete(subject);
    });
  }

  private segmentAt(position: number): ValueSegment | undefined {
    const index = Math.floor(position / SEGMENT_ROWS) - (this.segments[0]?.id ?? 0);
    return index < 0 ? undefined : this.segments[index];
  }
}

function writeValue(value: TagValue, out: ByteWriter): void {
  if (value === undefined) {
    out.byte(VALUE_TYPE.missing);
  } else if (typeof value === 'string') {
    out.byte(VALUE_TYPE.text);
    // As JSON, since UTF-8 cannot hold half a surrogate pair.
    out.text(JSON.stringify(value));
  } else if (Number.isSafeInteger(value) && value >= 0) {
    out.byte(VALUE_TYPE.count);
    out.unsigned(value);
  } else {
    out.byte(VALUE_TYPE.number);
    out.double(value);
  }
}

function readValue(input: ByteReader): TagValue {
  const type = input.byte();
  if (type === VALUE_TYPE.missing) return undefined;
  if (type === VALUE_TYPE.text) return JSON.parse(input.text());
  return type === VALUE_TYPE.count ? input.unsigned() : input.double();
}
