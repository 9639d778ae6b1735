import { parse as parseExactly } from 'lossless-json';
import { InputError } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import type { Source } from '../model/source.ts';
import type { DecodedEvent } from './event.ts';
import { compileEventReader } from './event-reader.ts';
import { NEEDS_EXACT_NUMBERS } from './field-values.ts';

export const MAX_RECORD_BYTES = 4 * 2 ** 20;

/** Takes what a record holds: its events, and the reason for each part that cannot be read. */
export interface EventSink {
  accept(event: DecodedEvent): void;
  reject(reason: string): void;
}

export type RecordDecoder = (value: Buffer, sink: EventSink) => void;

const utf8 = new TextDecoder('utf-8', { fatal: true });

function parseObject(parse: () => unknown): object {
  let document: unknown;
  try {
    document = parse();
  } catch (error) {
    throw new InputError(`it is not JSON: ${(error as Error).message}`);
  }
  if (isJsonObject(document)) return document;
  throw new InputError('it is not a JSON object');
}

export function compileRecordDecoder(source: Source): RecordDecoder {
  const readEvent = compileEventReader(source);
  const decode = (value: Buffer): DecodedEvent => {
    if (value.length > MAX_RECORD_BYTES) throw new InputError(`it is larger than ${MAX_RECORD_BYTES} bytes`);
    try {
      return readEvent(parseObject(() => JSON.parse(utf8.decode(value))));
    } catch (error) {
      if (error !== NEEDS_EXACT_NUMBERS) throw error;
      return readEvent(parseObject(() => parseExactly(utf8.decode(value))));
    }
  };
  return (value, sink) => {
    let event: DecodedEvent;
    try {
      event = decode(value);
    } catch (error) {
      // Whatever a record does to the decoder, such as overflow its stack, must not stop the feed.
      sink.reject((error as Error).message);
      return;
    }
    sink.accept(event);
  };
}
