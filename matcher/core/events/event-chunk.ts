import { hashSubject } from '../../../shared/subject.ts';
import type { Event, Lane } from './event.ts';
import type { EventFields } from './event-fields.ts';
import type { Station } from './station.ts';

const CHUNK_SHIFT = 9;
const CHUNK_EVENTS = 2 ** CHUNK_SHIFT;
/** The time of a row whose event has been taken. */
const TAKEN = Infinity;

const NUMBERS = 4;
const REFERENCES = 4;

/** One object, for the same reason as `ROWS`. */
export const CHUNKS = { CHUNK_SHIFT, CHUNK_EVENTS, TAKEN } as const;

/** A run of waiting events, as plain numbers and shared objects, so that waiting costs the collector nothing. */
export class EventChunk {
  readonly timesMs = new Float64Array(CHUNK_EVENTS);
  /** Of the subjects. */
  readonly hashes = new Int32Array(CHUNK_EVENTS);
  /** Rows below this have been filled. */
  end = 0;
  earliestMs = Infinity;
  /** The number under which the checkpoint has these very events. Whoever changes them clears it. */
  storedAs: number | undefined = undefined;
  /** For each row: its time again, a numeric subject, lon and lat. */
  private readonly numbers = new Float64Array(CHUNK_EVENTS * NUMBERS);
  /** For each row: a text subject, its station, fields and lane. */
  private readonly references: unknown[] = new Array(CHUNK_EVENTS * REFERENCES).fill(null);

  add(event: Event): void {
    const row = this.end++;
    this.storedAs = undefined;
    const { numbers, references } = this;
    const { subject, timeMs } = event;
    this.timesMs[row] = timeMs;
    this.hashes[row] = hashSubject(subject);
    numbers[row * NUMBERS] = timeMs;
    if (typeof subject === 'number') numbers[row * NUMBERS + 1] = subject;
    numbers[row * NUMBERS + 2] = event.lon;
    numbers[row * NUMBERS + 3] = event.lat;
    references[row * REFERENCES] = typeof subject === 'string' ? subject : null;
    references[row * REFERENCES + 1] = event.station;
    references[row * REFERENCES + 2] = event.fields;
    references[row * REFERENCES + 3] = event.lane;
    if (timeMs < this.earliestMs) this.earliestMs = timeMs;
  }

  putBack(row: number): void {
    this.timesMs[row] = this.numbers[row * NUMBERS];
    this.earliestMs = Math.min(this.earliestMs, this.timesMs[row]);
  }

  /** Reads what the row's event will need, to bring it into the cache. The result means nothing. */
  touch(row: number): number {
    const station = this.references[row * REFERENCES + 1] as Station | null;
    return this.numbers[row * NUMBERS] ^ (station === null ? 0 : station.row);
  }

  laneAt(row: number): Lane {
    return this.references[row * REFERENCES + 3] as Lane;
  }

  /** Fills `event` with each that has not been taken, in order of arrival. */
  forEachWaiting(event: Event, visit: (event: Event) => void): void {
    for (let row = 0; row < this.end; row++) if (this.timesMs[row] !== TAKEN) visit(this.read(row, event));
  }

  /** It works on a taken row too, until the chunk is reused. */
  read(row: number, event: Event): Event {
    const { numbers, references } = this;
    event.timeMs = numbers[row * NUMBERS];
    event.subject = (references[row * REFERENCES] as string | null) ?? numbers[row * NUMBERS + 1];
    event.lon = numbers[row * NUMBERS + 2];
    event.lat = numbers[row * NUMBERS + 3];
    event.station = references[row * REFERENCES + 1] as Station | null;
    event.fields = references[row * REFERENCES + 2] as EventFields;
    event.lane = this.laneAt(row);
    return event;
  }
}
