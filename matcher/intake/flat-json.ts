/**
 * Finds the wanted members of a flat JSON object in its bytes, making no string and no object.
 *
 * A feed writes its keys in one order, so the scanner remembers the text between the values of the last record,
 * and the next is mostly checked against that: `{"msisdn":` value `,"ts":` value `}`. It accepts only what is
 * plainly valid JSON, with no escape, nesting or wanted key twice, and leaves everything else to `JSON.parse`.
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
const [TRUE, FALSE, NULL] = ['true', 'false', 'null'].map((word) => wordsOf(Buffer.from(word)));
const [LETTER_T, LETTER_F, CLOSE] = Buffer.from('tf}');

/** Its length, then its bytes four at a time; the last four overlap those before. No lead is shorter than four. */
function wordsOf(bytes: Buffer): Int32Array {
  const words = [bytes.length];
  for (let at = 0; at < bytes.length; at += 4) words.push(bytes.readInt32LE(Math.min(at, bytes.length - 4)));
  return Int32Array.from(words);
}

/** Whether any of four bytes is a quote, a backslash, a control character or beyond ASCII. */
function hasSpecialByte(word: number): boolean {
  const quotes = word ^ 0x22222222;
  const backslashes = word ^ 0x5c5c5c5c;
  // Subtracting n from a byte below n borrows, and so sets its top bit.
  return (
    ((word | (word - 0x20202020) | (quotes - 0x01010101) | (backslashes - 0x01010101)) & 0x80808080) !== 0
  );
}

export class FlatJsonScanner {
  /** For each wanted name, as of the last scan that succeeded. A text's span leaves out its quotes. */
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  private readonly names: readonly string[];
  /** By a member's place in the record: the bytes before its value, and which name it has. */
  private readonly leads: Int32Array[] = [];
  private readonly wanted = new Int32Array(MAX_MEMBERS);
  private bytes: Buffer = Buffer.alloc(0);
  private view: DataView = new DataView(new ArrayBuffer(0));
  private end = 0;
  private kind: number = KIND.absent;
  private isAscii = true;

  constructor(names: readonly string[]) {
    this.names = names;
    this.kinds = new Uint8Array(names.length);
    this.starts = new Int32Array(names.length);
    this.ends = new Int32Array(names.length);
  }

  /** It is quickest when one record after another lies in the same buffer. */
  scan(bytes: Buffer, start: number, end: number): boolean {
    const { kinds, leads } = this;
    if (bytes !== this.bytes) this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.bytes = bytes;
    this.end = end;
    this.isAscii = true;
    for (let name = 0; name < kinds.length; name++) kinds[name] = KIND.absent;

    for (let member = 0, at = start; member < MAX_MEMBERS; member++) {
      const isClosed = at === end - 1 && bytes[at] === CLOSE;
      if (
        isClosed ||
        !((member < leads.length && this.hasAt(at, leads[member])) || this.learnLead(at, member))
      ) {
        const isWhole = member > 0 && (isClosed || ENDING.test(bytes.toString('latin1', at, end)));
        return isWhole && (this.isAscii || isUtf8(bytes.subarray(start, end)));
      }
      const valueStart = at + leads[member][0];
      at = this.afterValue(valueStart);
      if (at === FAILED) return false;
      const name = this.wanted[member];
      if (name === UNWANTED) continue;
      if (kinds[name] !== KIND.absent) return false;
      const quotes = this.kind === KIND.text ? 1 : 0;
      kinds[name] = this.kind;
      this.starts[name] = valueStart + quotes;
      this.ends[name] = at - quotes;
    }
    return false;
  }

  private hasAt(at: number, words: Int32Array): boolean {
    const { view } = this;
    const last = words.length - 1;
    if (at + words[0] > this.end) return false;
    let difference = view.getInt32(at + words[0] - 4, true) ^ words[last];
    for (let i = 1; i < last; i++) difference |= view.getInt32(at + 4 * i - 4, true) ^ words[i];
    return difference === 0;
  }

  private learnLead(at: number, member: number): boolean {
    const text = this.bytes.toString('latin1', at, Math.min(this.end, at + MAX_LEAD_BYTES));
    const lead = (member === 0 ? FIRST_LEAD : NEXT_LEAD).exec(text);
    if (lead === null) return false;
    this.leads[member] = wordsOf(this.bytes.subarray(at, at + lead[0].length));
    this.wanted[member] = this.names.indexOf(lead[1]);
    return true;
  }

  /** Sets `kind`. Whatever follows the value is checked as the next lead. */
  private afterValue(start: number): number {
    const { bytes } = this;
    if (start >= this.end) return FAILED;
    const first = bytes[start];
    if (first === QUOTE) return this.afterText(start + 1);
    if (first > NINE) {
      const word = first === LETTER_T ? TRUE : first === LETTER_F ? FALSE : NULL;
      this.kind = word === NULL ? KIND.null : KIND.boolean;
      return this.hasAt(start, word) ? start + word[0] : FAILED;
    }
    const digits = first === MINUS ? start + 1 : start;
    const at = this.afterDigits(digits);
    if (at === digits || (bytes[digits] === ZERO && at > digits + 1)) return FAILED;
    this.kind = KIND.integer;
    if (at === this.end || bytes[at] !== POINT) return at;
    this.kind = KIND.decimal;
    const end = this.afterDigits(at + 1);
    return end === at + 1 ? FAILED : end;
  }

  private afterDigits(start: number): number {
    const { bytes, end } = this;
    let at = start;
    while (at < end && (bytes[at] - ZERO) >>> 0 <= 9) at++;
    return at;
  }

  private afterText(start: number): number {
    const { bytes, view, end } = this;
    let at = start;
    while (at + 4 <= end && !hasSpecialByte(view.getInt32(at, true))) at += 4;
    for (; at < end; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) {
        this.kind = KIND.text;
        return at + 1;
      }
      if (byte === BACKSLASH || byte < 32) return FAILED;
      if (byte > 127) this.isAscii = false;
    }
    return FAILED;
  }
}
