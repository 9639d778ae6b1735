/**
 * Finds the wanted members of a flat JSON object in its bytes, making no string and no object.
 *
 * A feed writes its keys in one order, so the scanner remembers the text between the values of the last record,
 * and the next is mostly checked against that: `{"msisdn":` value `,"ts":` value `}`. It accepts only what is
 * plainly valid JSON, with no escape and no nesting, and leaves everything else to `JSON.parse`.
 */
import { isUtf8 } from 'node:buffer';

export const KIND = { absent: 0, text: 1, integer: 2, decimal: 3, boolean: 4, null: 5 } as const;

const [QUOTE, BACKSLASH, MINUS, POINT, ZERO, NINE] = Buffer.from('"\\-.09');
const UNWANTED = -1;
const FAILED = -1;
const MAX_MEMBERS = 256;
const MAX_LEAD_BYTES = 300;
const FIRST_LEAD = /^[ \t]*\{[ \t]*"([ !#-[\]-~]*)"[ \t]*:[ \t]*/;
const NEXT_LEAD = /^[ \t]*,[ \t]*"([ !#-[\]-~]*)"[ \t]*:[ \t]*/;
const ENDING = /^[ \t]*\}[ \t\r\n]*$/;
const [TRUE, FALSE, NULL, CLOSE] = ['true', 'false', 'null', '}'].map((word) => Buffer.from(word));

function hasAt(bytes: Uint8Array, at: number, expected: Uint8Array): boolean {
  if (at + expected.length > bytes.length) return false;
  for (let i = 0; i < expected.length; i++) if (bytes[at + i] !== expected[i]) return false;
  return true;
}

function afterDigits(bytes: Uint8Array, start: number): number {
  let at = start;
  while (at < bytes.length && bytes[at] >= ZERO && bytes[at] <= NINE) at++;
  return at;
}

export class FlatJsonScanner {
  /** For each wanted name, as of the last scan that succeeded. A text's span leaves out its quotes. */
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  private readonly names: readonly string[];
  /** By a member's place in the record: the bytes before its value, and which name it has. */
  private readonly leads: Uint8Array[] = [];
  private readonly wanted = new Int32Array(MAX_MEMBERS);
  private kind: number = KIND.absent;
  private highBits = 0;

  constructor(names: readonly string[]) {
    this.names = names;
    this.kinds = new Uint8Array(names.length);
    this.starts = new Int32Array(names.length);
    this.ends = new Int32Array(names.length);
  }

  scan(bytes: Buffer): boolean {
    const { kinds, leads } = this;
    for (let name = 0; name < kinds.length; name++) kinds[name] = KIND.absent;
    this.highBits = 0;
    for (let member = 0, at = 0; member < MAX_MEMBERS; member++) {
      const isClosed = member > 0 && at === bytes.length - 1 && hasAt(bytes, at, CLOSE);
      if (isClosed || !(member < leads.length && hasAt(bytes, at, leads[member]))) {
        if (isClosed || !this.learnLead(bytes, at, member)) {
          const isWhole = isClosed || (member > 0 && ENDING.test(bytes.toString('latin1', at)));
          return isWhole && (this.highBits < 128 || isUtf8(bytes));
        }
      }
      const start = at + leads[member].length;
      at = this.afterValue(bytes, start);
      if (at === FAILED) return false;
      const name = this.wanted[member];
      if (name === UNWANTED) continue;
      const quotes = this.kind === KIND.text ? 1 : 0;
      kinds[name] = this.kind;
      this.starts[name] = start + quotes;
      this.ends[name] = at - quotes;
    }
    return false;
  }

  private learnLead(bytes: Buffer, at: number, member: number): boolean {
    const lead = (member === 0 ? FIRST_LEAD : NEXT_LEAD).exec(
      bytes.toString('latin1', at, at + MAX_LEAD_BYTES),
    );
    if (lead === null) return false;
    this.leads[member] = new Uint8Array(bytes.subarray(at, at + lead[0].length));
    this.wanted[member] = this.names.indexOf(lead[1]);
    return true;
  }

  /** Sets `kind`. Whatever follows the value is checked as the next lead. */
  private afterValue(bytes: Buffer, start: number): number {
    if (start >= bytes.length) return FAILED;
    const first = bytes[start];
    if (first === QUOTE) return this.afterText(bytes, start + 1);
    if (first > NINE) {
      const word = first === TRUE[0] ? TRUE : first === FALSE[0] ? FALSE : NULL;
      this.kind = word === NULL ? KIND.null : KIND.boolean;
      return hasAt(bytes, start, word) ? start + word.length : FAILED;
    }
    const digits = first === MINUS ? start + 1 : start;
    const at = afterDigits(bytes, digits);
    if (at === digits || (bytes[digits] === ZERO && at > digits + 1)) return FAILED;
    this.kind = KIND.integer;
    if (at === bytes.length || bytes[at] !== POINT) return at;
    this.kind = KIND.decimal;
    const end = afterDigits(bytes, at + 1);
    return end === at + 1 ? FAILED : end;
  }

  private afterText(bytes: Buffer, start: number): number {
    let highBits = 0;
    for (let at = start; at < bytes.length; at++) {
      const byte = bytes[at];
      highBits |= byte;
      if (byte > QUOTE && byte !== BACKSLASH) continue;
      if (byte === BACKSLASH || byte < 32) return FAILED;
      if (byte !== QUOTE) continue;
      this.highBits |= highBits;
      this.kind = KIND.text;
      return at + 1;
    }
    return FAILED;
  }
}
