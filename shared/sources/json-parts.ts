import { parse as parseLossless } from 'lossless-json';
import { InputError } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import { type Charset, checkPartCount, expand, notTextIn, type Part, splitLines } from './part.ts';

/** As with `JSON.parse`, the last of two equal keys wins. */
export const parseExactly = (text: string): unknown =>
  parseLossless(text, undefined, { onDuplicateKey: ({ newValue }) => newValue });

/** One part for a value, or one for each item of an array. */
export function itemsOf({ document, line }: Part): Part[] {
  const value = document(false);
  if (!Array.isArray(value)) return [{ document, line }];
  checkPartCount(value.length);
  return value.map((_, index) => ({ document: (exactly) => (document(exactly) as unknown[])[index] }));
}

function parse(bytes: Buffer, charset: Charset): Part[] {
  const text = charset.decode(bytes);
  if (text === undefined) throw new InputError(notTextIn(charset));
  if (text.trim() === '') return [];
  let value: unknown;
  let exact: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InputError(`it is not JSON: ${(error as Error).message}`);
  }
  const document = (exactly: boolean): unknown => {
    if (!exactly) return value;
    exact ??= parseExactly(text);
    return exact;
  };
  return itemsOf({ document, line: bytes });
}

/** One JSON value, or JSON Lines. */
export function jsonParts(bytes: Buffer, charset: Charset): Part[] {
  try {
    return parse(bytes, charset);
  } catch (wholeError) {
    const lines = splitLines(bytes);
    // An indented line is inside a damaged document: an object there may be a member, and no event.
    const isIndented = (line: Buffer): boolean => /^[ \t]+\S/.test(line.toString('latin1', 0, 256));
    if (lines.length < 2 || (/^\s*[[{]\s*$/.test(lines[0].toString()) && lines.some(isIndented)))
      throw wholeError;
    return expand(
      lines.map((line) => ({ line })),
      ({ line }) => parse(line, charset),
    );
  }
}

export function objectOf(part: Part, exactly: boolean): object {
  const document = part.document(exactly);
  if (isJsonObject(document)) return document;
  throw new InputError('it is not a JSON object');
}
