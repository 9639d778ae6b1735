/** Reads a record's values as the types that its source declares. Feeds send numbers as text, and the reverse. */
import { isUtf8 } from 'node:buffer';
import { LosslessNumber } from 'lossless-json';
import { InputError } from '../input-error.ts';
import type { FieldType } from '../model/source.ts';
import { REPEATED } from './field-path.ts';
import { isPlaceholder } from './placeholders.ts';

/** A number was wanted as text, and parsing may have rounded it: the record must be parsed again, exactly. */
export const NEEDS_EXACT_NUMBERS = Symbol('needs exact numbers');

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/;
const TRUE = /^(?:t|true|y|yes|on|1(?:\.0+)?|是|wahr|vrai|verdadero)$/i;
const FALSE = /^(?:f|false|n|no|off|0(?:\.0+)?|否|falsch|faux|falso)$/i;
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;
const MAX_SHOWN_LENGTH = 60;

/** Not the library's own test, which any record could pass by having a key of that name. */
export const isLosslessNumber = (value: unknown): value is LosslessNumber => value instanceof LosslessNumber;

export function badValue(field: string, value: unknown, complaint: string): InputError {
  const text = isLosslessNumber(value) ? value.value : JSON.stringify(value, plainMember);
  const shown = text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}…` : text;
  return new InputError(`"${field}" is ${shown}, which ${complaint}`);
}

export function asText(field: string, value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' && !Number.isSafeInteger(value)) throw NEEDS_EXACT_NUMBERS;
  if (typeof value !== 'object' || isLosslessNumber(value)) return String(value);
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Buffer && isUtf8(value)) return value.toString();
  throw badValue(field, value, 'is not text');
}

/** Undefined for blank text, and for a mark such as NULL. */
export function asNumber(field: string, value: unknown): number | undefined {
  let number = value instanceof Date ? value.getTime() : value;
  if (typeof value === 'string' || isLosslessNumber(value)) {
    const text = String(value).trim();
    if (DECIMAL.test(text)) number = Number(text);
    else if (text === '' || isPlaceholder(text)) return undefined;
  }
  if (typeof number === 'number' && Number.isFinite(number)) return number;
  throw badValue(field, value, 'is not a number');
}

/** Long whole numbers that lose nothing by rounding: a time in nanoseconds from 2020 to 2039, and "no limit". */
const isMeasure = (size: number): boolean =>
  (size > 1.6e18 && size < 2.2e18) || size === 2 ** 63 || size === 2 ** 64;

/** Any other whole number that a double would change is an id, and rounding would pool it with its neighbours. */
function asExactNumber(field: string, value: unknown): number | undefined {
  const number = asNumber(field, value);
  if (number === undefined || Math.abs(number) < 2 ** 53 || isMeasure(Math.abs(number))) return number;
  if (typeof value === 'number') throw NEEDS_EXACT_NUMBERS;
  const text = String(value).trim();
  if (!/^[+-]?\d+$/.test(text) || BigInt(text) === BigInt(number)) return number;
  throw badValue(field, value, 'has more digits than a number holds: declare the field as a string');
}

function asBoolean(field: string, value: unknown): boolean | undefined {
  if (typeof value === 'boolean') return value;
  if (typeof value !== 'object' || isLosslessNumber(value)) {
    const text = String(value).trim();
    if (TRUE.test(text)) return true;
    if (FALSE.test(text)) return false;
    if (text === '' || isPlaceholder(text)) return undefined;
  }
  throw badValue(field, value, 'is not true or false');
}

const MAX_JSON_DEPTH = 64;

function checkJson(field: string, value: unknown, depth: number): void {
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) throw NEEDS_EXACT_NUMBERS;
  if (value === REPEATED) throw new InputError(`"${field}" has a key twice, with different values`);
  if (typeof value !== 'object' || value === null || value instanceof Buffer) return;
  if (depth > MAX_JSON_DEPTH) throw new InputError(`"${field}" is nested more than ${MAX_JSON_DEPTH} deep`);
  for (const member of Object.values(value)) checkJson(field, member, depth + 1);
}

function plainMember(this: Record<string, unknown>, key: string, member: unknown): unknown {
  const original = this[key];
  if (original instanceof Buffer) return original.toString('base64');
  if (!isLosslessNumber(member)) return member;
  const number = Number(member.value);
  // A whole number that a double would change is an id, such as an ICCID.
  return Number.isSafeInteger(number) || !/^-?\d+$/.test(member.value) ? number : member.value;
}

/** The value as JSON text, or undefined if it is missing. Null stays null, as filters tell the two apart. */
export function asJsonText(field: string, type: FieldType, value: unknown): string | undefined {
  if (value === undefined || value === null) return JSON.stringify(value);
  switch (type) {
    case 'string': {
      const text = asText(field, value);
      return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
    }
    case 'number':
      return asExactNumber(field, value)?.toString();
    case 'boolean':
      return JSON.stringify(asBoolean(field, value));
    case 'json':
      checkJson(field, value, 1);
      return JSON.stringify(value, plainMember);
  }
}
