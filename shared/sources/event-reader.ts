import { toWgs84 } from '../geo/crs.ts';
import { InputError } from '../input-error.ts';
import type { Source } from '../model/source.ts';
import { MAX_SUBJECT_LENGTH, type SubjectKey, toSubjectKey } from '../subject.ts';
import { compileNationalizer } from './country-prefix.ts';
import type { DecodedEvent } from './event.ts';
import { getterOf } from './field-path.ts';
import { asJsonText, asNumber, asText, badValue } from './field-values.ts';
import { compileTimeFormat } from './time-format.ts';

/** Every match carries the fields, and must fit a subscriber's topic with Kafka's default limits. */
const MAX_FIELDS_LENGTH = 128 * 1024;

/** Trimmed text; empty if the value is missing or null. */
function keyReader(name: string): (document: object) => string {
  const get = getterOf(name);
  return (document) => {
    const value = get(document) ?? '';
    if (typeof value === 'boolean') throw badValue(name, value, 'is not text');
    const text = asText(name, value).trim();
    // As bytes, every half of a surrogate pair is the same character, which would merge subjects.
    if (/\p{Surrogate}/u.test(text)) throw badValue(name, text, 'is not valid Unicode');
    if (text.length <= MAX_SUBJECT_LENGTH) return text;
    throw badValue(name, text, `is longer than ${MAX_SUBJECT_LENGTH} characters`);
  };
}

function subjectReader(source: Source): (document: object) => SubjectKey {
  const { subject: name } = source;
  const read = keyReader(name);
  const nationalize = compileNationalizer(source);
  return (document) => {
    const subject = read(document);
    if (subject === '') throw new InputError(`the subject, "${name}", is missing`);
    return toSubjectKey(nationalize(subject));
  };
}

/** An Avro timestamp carries its own unit, whatever `timeFormat` says. */
function readInstant(name: string, value: Date): number {
  if (value.getTime() >= 0 && value.getUTCFullYear() <= 9999) return value.getTime();
  throw badValue(name, value, 'is not between 1970 and 9999');
}

function timeReader({ time: name, timeFormat, timeZone }: Source): (document: object) => number {
  const get = getterOf(name);
  const parse = compileTimeFormat(timeFormat, timeZone);
  const isEpoch = timeFormat.startsWith('epoch-');
  return (document) => {
    const value = get(document) ?? '';
    if (value === '') throw new InputError(`the time, "${name}", is missing`);
    if (value instanceof Date) return readInstant(name, value);
    const written = isEpoch && typeof value === 'number' ? value : asText(name, value);
    try {
      return parse(written);
    } catch (error) {
      throw error instanceof InputError ? badValue(name, value, `${error.message} (see timeFormat)`) : error;
    }
  };
}

function cellReader({ cell = [] }: Source): (document: object) => string | null {
  const readers = [cell].flat().map(keyReader);
  if (readers.length === 1) return (document) => readers[0](document) || null;
  return (document) => {
    const parts = readers.map((read) => read(document));
    return parts.length === 0 || parts.includes('') ? null : parts.join('-');
  };
}

/** NaN if the value is missing. */
function degreesReader(name: string | undefined, limit: number): (document: object) => number {
  if (name === undefined) return () => Number.NaN;
  const get = getterOf(name);
  return (document) => {
    const degrees = asNumber(name, get(document) ?? '') ?? Number.NaN;
    if (Math.abs(degrees) > limit) throw badValue(name, degrees, `is not between -${limit} and ${limit}`);
    return degrees;
  };
}

function fieldsReader({ fields }: Source): (document: object) => string {
  const members = Object.entries(fields).map(([name, type]) => ({
    name,
    type,
    get: getterOf(name),
    label: `${JSON.stringify(name)}:`,
  }));
  return (document) => {
    let json = '';
    for (const { name, type, get, label } of members) {
      const text = asJsonText(name, type, get(document));
      if (text !== undefined) json += (json === '' ? '' : ',') + label + text;
    }
    if (json.length <= MAX_FIELDS_LENGTH) return `{${json}}`;
    throw new InputError(`the declared fields take more than ${MAX_FIELDS_LENGTH} characters`);
  };
}

/** Picks an event out of a parsed record, whatever its format was. Throws an InputError with the reason. */
export function compileEventReader(source: Source): (document: object) => DecodedEvent {
  const readSubject = subjectReader(source);
  const readTime = timeReader(source);
  const readCell = cellReader(source);
  const readLon = degreesReader(source.lon, 180);
  const readLat = degreesReader(source.lat, 90);
  const readFields = fieldsReader(source);
  return (document) => {
    let lon = readLon(document);
    let lat = readLat(document);
    const isPoint = !Number.isNaN(lon + lat);
    if (isPoint && source.crs !== undefined) [lon, lat] = toWgs84(lon, lat, source.crs);
    return {
      subject: readSubject(document),
      timeMs: readTime(document),
      cell: readCell(document),
      lon: isPoint ? lon : Number.NaN,
      lat: isPoint ? lat : Number.NaN,
      fieldsJson: readFields(document),
    };
  };
}
