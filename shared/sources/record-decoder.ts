import { InputError } from '../input-error.ts';
import type { Source } from '../model/source.ts';
import { AvroSchemas } from './avro-schemas.ts';
import type { DecodedEvent } from './event.ts';
import { compileEventReader } from './event-reader.ts';
import { checkEventTime, type TimeBounds } from './event-time.ts';
import { NEEDS_EXACT_NUMBERS } from './field-values.ts';
import { objectOf } from './json-parts.ts';
import type { Part } from './part.ts';
import { compileRecordParts } from './record-parts.ts';

export const MAX_RECORD_BYTES = 4 * 2 ** 20;
/** An envelope's fields are copied into each event, and one record's events must fit one entry of a shard's log. */
const MAX_FIELDS_LENGTH_OF_RECORD = 6 * 2 ** 20;
const TOO_MANY_FIELDS = `the events before it already have over ${MAX_FIELDS_LENGTH_OF_RECORD} characters of fields`;
/** More bad lines than this in one record are rejected together. */
const MAX_LINES_REJECTED_ALONE = 100;

/** What is left to read of a record. Decoding it again gives no event that was already accepted. */
export interface Remains {
  value: Buffer;
  /** Only these of its parts, counted from 0. All of them by default. */
  parts?: readonly number[];
}

/** Takes what a record holds: its events, and the reason for each part that cannot be read. */
export interface EventSink extends Partial<TimeBounds> {
  accept(event: DecodedEvent): void;
  reject(reason: string, remains: Remains): void;
}

export type RecordDecoder = (value: Buffer, sink: EventSink, onlyParts?: readonly number[]) => void;

interface Failure {
  index: number;
  reason: string;
}

function rejectParts(value: Buffer, parts: readonly Part[], failures: Failure[], sink: EventSink): void {
  // A record of which nothing was read stays whole, since the source may be wrong about how to split it.
  const isWhole = failures.length === parts.length;
  const together: Failure[] = [];
  for (const failure of failures) {
    const { line } = parts[failure.index];
    if (line === undefined || isWhole || failures.length > MAX_LINES_REJECTED_ALONE) together.push(failure);
    else sink.reject(failure.reason, { value: line });
  }
  if (together.length === 0) return;
  const [{ index, reason }] = together;
  const others = together.length > 1 ? ` (and ${together.length - 1} more)` : '';
  sink.reject(parts.length === 1 ? reason : `part ${index + 1} of ${parts.length}${others}: ${reason}`, {
    value,
    parts: isWhole ? undefined : together.map((failure) => failure.index),
  });
}

/** For a source with a registry, `schemas` must have fetched those of a record before it is decoded. */
export function compileRecordDecoder(source: Source, schemas = new AvroSchemas(source)): RecordDecoder {
  const readEvent = compileEventReader(source);
  const partsOf = compileRecordParts(source, schemas);
  const readPart = (part: Part, bounds: Partial<TimeBounds>): DecodedEvent => {
    let event: DecodedEvent;
    try {
      event = readEvent(objectOf(part, false));
    } catch (error) {
      if (error !== NEEDS_EXACT_NUMBERS) throw error;
      event = readEvent(objectOf(part, true));
    }
    checkEventTime(event.timeMs, bounds, source.timeFormat);
    return event;
  };

  // Whatever a record does to the decoder, such as overflow its stack, must not stop the feed.
  return (value, sink, onlyParts) => {
    let parts: Part[];
    try {
      if (value.length > MAX_RECORD_BYTES)
        throw new InputError(`it is larger than ${MAX_RECORD_BYTES} bytes`);
      parts = partsOf(value);
    } catch (error) {
      sink.reject((error as Error).message, { value, parts: onlyParts });
      return;
    }
    if (onlyParts?.some((index) => index >= parts.length)) {
      sink.reject('the source now splits it into fewer parts than when some were read', {
        value,
        parts: onlyParts,
      });
      return;
    }
    const failures: Failure[] = [];
    let fieldsLength = 0;
    for (const index of onlyParts ?? parts.keys()) {
      if (fieldsLength > MAX_FIELDS_LENGTH_OF_RECORD) {
        failures.push({ index, reason: TOO_MANY_FIELDS });
        continue;
      }
      let event: DecodedEvent;
      try {
        event = readPart(parts[index], sink);
      } catch (error) {
        failures.push({ index, reason: (error as Error).message });
        continue;
      }
      fieldsLength += event.fieldsJson.length;
      sink.accept(event);
    }
    if (failures.length > 0) rejectParts(value, parts, failures, sink);
  };
}
