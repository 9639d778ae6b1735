/** Tells an id from what stands in its place. Taken for an id, such text would pool everyone who has it. */
import { isPlaceholder } from './placeholders.ts';

/** 1.39E+10. Without a point or a plus, 1E10 may be hexadecimal. */
export const WITH_EXPONENT = /^\+?\d(?:[.,]\d+e\+?|e\+)\d{1,2}$/i;
/** 13900000001.0 and 13,900,000,001. */
const WITH_MARKS = /^\d+[.,]0+$|^[1-9]\d{0,2}(?:[,\u00a0\u202f]\d{3})+$/;
/** 13.900.000.001. Fewer groups are how some countries write the numbers of identity cards. */
const POINT_GROUPED = /^[1-9]\d{0,2}(?:\.\d{3}){3,}$/;
const IP_ADDRESS = /^(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.(?!$)|$)){4}$/;
/** What a spreadsheet shows in place of a value, or wraps around one, and full-width digits. */
const NOT_AN_ID = /^[^\p{L}\p{N}]+$|^#(?:N\/A|[A-Z/0]+[!?])$|^=".*"$|^'\d+$|^[\d+＋]*[０-９][\d０-９]*$/u;
/** What networks write for a subscriber whom they do not know. A short run of zeros may be the first of a series. */
const FILLER =
  /^(?:-1(?:\.0)?|\[object Object\]|0[0-]{9,}|(?:0x)?f{8,}|anonymous|restricted|unavailable|withheld)$/i;
/** Most ids are told sound by this alone. */
const PLAINLY_SOUND = /^(?:[A-Za-z]+\d|\+?0*[1-9]\d*$|\d+[A-DFa-df])/;

/** A column of whole numbers with gaps comes out of pandas as 7.0. */
export const cellPartOf = (text: string): string => text.replace(/^(\d{1,15})\.0{1,2}$/, '$1');

export const isIpAddress = (text: string): boolean => IP_ADDRESS.test(text);

export const REFORMATTED_AS_NUMBER = 'is an id that was reformatted as a number: export that column as text';

/** Undefined for a sound id, or else words that complete "… which". `text` is trimmed, and not empty. */
export function flawOfId(text: string): string | undefined {
  if (PLAINLY_SOUND.test(text)) return undefined;
  if (isPlaceholder(text) || FILLER.test(text)) return 'is not an id, but a mark for a missing one';
  if (NOT_AN_ID.test(text)) return 'is not an id as events write it';
  const isGrouped = POINT_GROUPED.test(text) && !isIpAddress(text);
  return isGrouped || WITH_EXPONENT.test(text) || WITH_MARKS.test(text) ? REFORMATTED_AS_NUMBER : undefined;
}

/** A spreadsheet or a float gives fewer digits. Java writes a double with all but its last zeros. */
const DIGITS_OF_UNROUNDED = 10;

/** The id that a JSON or Avro number stands for: 7.0 is 7. One that has lost digits keeps its exponent. */
export function idOfNumber(written: string): string {
  const [, digits] = /^(\d+(?:\.\d+)?)e\+?\d+$/i.exec(written) ?? [];
  if (digits === undefined) return written.replace(/\.0+$/, '');
  const digitCount = digits.replace('.', '').length;
  const number = Number(written);
  const isWhole = digitCount >= Math.min(DIGITS_OF_UNROUNDED, String(number).length);
  return isWhole && Number.isSafeInteger(number) ? String(number) : number.toExponential();
}
