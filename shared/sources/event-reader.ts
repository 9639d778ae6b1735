import { InputError } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import type { Source } from '../model/source.ts';
import { MAX_SUBJECT_LENGTH, type SubjectKey, toSubjectKey } from '../subject.ts';
import type { DecodedEvent } from './event.ts';
import { asJsonText, asNumber, asText, badValue } from './field-values.ts';
import { compileTimeFormat } from './time-format.ts';

/** Every match carries the fields, and must fit a subscriber's topic with Kafka's default limits. */
const MAX_FIELDS_LENGTH = 128 * 1024;

type Getter = (document: object) => unknown;

/** A name is a key or, failing that, a path through nested objects: `user.msisdn`. */
function getterOf(name: string): Getter {
  const path = name.split('.');
  const member = (object: unknown, key: string): unknown =>
    isJsonObject(object) && Object.hasOwn(object, key) ? object[key] : undefined;
  if (path.length === 1) return (document) => member(document, name);
  return (document) =>
    Object.hasOwn(document, name) ? member(document, name) : path.reduce(member, document);
}

/** Trimmed text; empty if the value is missing or null. */
function keyReader(name: string): (document: object) => string {
  const get = getterOf(name);
  return (document) => {
    const value = get(document) ?? '';
    if (typeof value === 'boolean') throw badValue(name, value, 'is not text');
    const text = asText(name, value).trim();
    if (text.length <= MAX_SUBJECT_LENGTH) return text;
    throw badValue(name, text, `is longer than ${MAX_SUBJECT_LENGTH} characters`);
  };
}

function subjectReader({ subject: name }: Source): (document: object) => SubjectKey {
  const read = keyReader(name);
  return (document) => {
    const subject = read(document);
    if (subject === '') throw new InputError(`the subject, "${name}", is missing`);
    return toSubjectKey(subject);
  };
}

function timeReader({ time: name, timeFormat, timeZone }: Source): (document: object) => number {
  const get = getterOf(name);
  const parse = compileTimeFormat(timeFormat, timeZone);
  const isEpoch = timeFormat.startsWith('epoch-');
  return (document) => {
    const value = get(document) ?? '';
    if (value === '') throw new InputError(`the time, "${name}", is missing`);
    const written = isEpoch && typeof value === 'number' ? value : asText(name, value);
    try {
      return parse(written);
    } catch (error) {
      throw error instanceof InputError ? badValue(name, value, error.message) : error;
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
    const lon = readLon(document);
    const lat = readLat(document);
    const isPoint = !Number.isNaN(lon + lat);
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
