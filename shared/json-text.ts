/** Reads JSON that a person wrote. `JSON.parse` alone drops all but the last of a repeated key, and rounds long numbers. */
import { InputError, type InputPath } from './input-error.ts';

/** Deeper documents could overflow the stack of whatever walks them. */
export const MAX_DEPTH = 100;
/** Every whole number of up to this many digits is exact. */
const EXACT_DIGITS = 15;

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] =
  Buffer.from('"\\,{}[]');
const [MINUS, POINT, ZERO, NINE, SMALL_E, CAPITAL_E] = Buffer.from('-.09eE');

/** Judges a number by how it is written, and throws an InputError if that will not do. */
export type NumberCheck = (written: string, path: InputPath) => void;

export function repeatedKeyError(key: string, path: InputPath): InputError {
  return new InputError(
    `the key ${JSON.stringify(key)} is repeated, and only one of its values could count`,
    path,
  );
}

export function tooDeepError(path: InputPath): InputError {
  return new InputError(`is nested over ${MAX_DEPTH} deep`, path);
}

/**
 * Throws a SyntaxError if the text is not JSON, and an InputError if parsing would lose a part of it.
 * `checkNumber` gets the numbers that have an exponent, or too many whole digits to be surely exact.
 */
export function parseJsonText(text: string, checkNumber: NumberCheck): unknown {
  const value: unknown = JSON.parse(text);
  scan(text, checkNumber);
  return value;
}

/** One pass over text that is known to be JSON. It makes nothing for a plain number, as a fence has a million. */
function scan(text: string, checkNumber: NumberCheck): void {
  // One step for each open list or object: the index or key of the member that is being read.
  const path: (string | number)[] = [];
  const keysOfOpenObjects: Set<string>[] = [];
  let expectsKey = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === MINUS || isDigit(code)) at = scanNumber(text, at, path, checkNumber) - 1;
    else if (code === COMMA) {
      const step = path[path.length - 1];
      if (typeof step === 'number') path[path.length - 1] = step + 1;
      else expectsKey = true;
    } else if (code === OPEN_BRACKET || code === OPEN_BRACE) {
      if (path.length >= MAX_DEPTH) throw tooDeepError(path);
      expectsKey = code === OPEN_BRACE;
      path.push(expectsKey ? '' : 0);
      if (expectsKey) keysOfOpenObjects.push(new Set());
    } else if (code === CLOSE_BRACKET || code === CLOSE_BRACE) {
      if (code === CLOSE_BRACE) keysOfOpenObjects.pop();
      path.pop();
      expectsKey = false;
    } else if (code === QUOTE) {
      const start = at++;
      while (text.charCodeAt(at) !== QUOTE) at += text.charCodeAt(at) === BACKSLASH ? 2 : 1;
      if (!expectsKey) continue;
      expectsKey = false;
      const written = text.slice(start + 1, at);
      const key: string = written.includes('\\') ? JSON.parse(`"${written}"`) : written;
      path[path.length - 1] = key;
      const keys = keysOfOpenObjects[keysOfOpenObjects.length - 1];
      if (keys.has(key)) throw repeatedKeyError(key, path);
      keys.add(key);
    }
  }
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE;
}

function endOfDigits(text: string, from: number): number {
  let at = from;
  while (isDigit(text.charCodeAt(at))) at++;
  return at;
}

/** Returns where the number ends. */
function scanNumber(text: string, start: number, path: InputPath, checkNumber: NumberCheck): number {
  let end = endOfDigits(text, start + 1);
  const isLong = end - start > EXACT_DIGITS;
  if (text.charCodeAt(end) === POINT) end = endOfDigits(text, end + 1);
  const hasExponent = text.charCodeAt(end) === SMALL_E || text.charCodeAt(end) === CAPITAL_E;
  // What follows the "e" is a sign or a digit.
  if (hasExponent) end = endOfDigits(text, end + 2);
  if (isLong || hasExponent) {
    const written = text.slice(start, end);
    checkNumber(written, path);
    if (!Number.isFinite(Number(written))) throw new InputError('is too large a number', path);
  }
  return end;
}
