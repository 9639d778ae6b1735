/**
 * A subject in its compact form. Up to 15 digits, with or without a `+`, become one exact double, so that
 * phone numbers live in typed arrays; any other subject stays text. A leading marker digit keeps zeros and sign:
 *
 *     "0571"  → 10571      "+8613" → 28613      "ab-1" → "ab-1"
 *
 * The keys and their hash decide which shard holds a subject's state and tags: they are a stored format.
 */
export type SubjectKey = number | string;

export const MAX_SUBJECT_LENGTH = 256;
const MAX_KEY_DIGITS = 15;
const PLUS = 43;
const ZERO = 48;

/** `subject` is already trimmed, and not empty. */
export function toSubjectKey(subject: string): SubjectKey {
  const start = subject.charCodeAt(0) === PLUS ? 1 : 0;
  if (subject.length - start > MAX_KEY_DIGITS) return subject;
  let key = 1 + start;
  for (let i = start; i < subject.length; i++) {
    const digit = subject.charCodeAt(i) - ZERO;
    if (digit < 0 || digit > 9) return subject;
    key = key * 10 + digit;
  }
  return key;
}

export function subjectOf(key: SubjectKey): string {
  if (typeof key === 'string') return key;
  const marked = String(key);
  return marked[0] === '2' ? `+${marked.slice(1)}` : marked.slice(1);
}

/** The place value of a numeric key's marker digit. */
function markerUnitOf(key: number): number {
  let unit = 1;
  while (10 * unit <= key) unit *= 10;
  return unit;
}

/** The subject's digits as a number. */
export function numberIn(key: number): number {
  const unit = markerUnitOf(key);
  return key - (key < 2 * unit ? unit : 2 * unit);
}

/** What the subject has before that number, which is all of it if the number is 0. Most have nothing, or a plus. */
export function textBeforeNumber(key: number, number: number): string {
  const marker = key - number;
  const unit = markerUnitOf(key);
  if (10 * number >= unit) return marker === unit ? '' : '+';
  return number === 0 ? subjectOf(key) : subjectOf(key).slice(0, -String(number).length);
}

/** Spreads every input bit over all 32 (MurmurHash3's finaliser). */
export function mix32(value: number): number {
  let hash = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** A text is hashed a UTF-16 unit at a time (FNV-1a), and the result is then mixed. */
export const EMPTY_TEXT_HASH = 0x811c9dc5;
export const hashUnit = (hash: number, unit: number): number => Math.imul(hash ^ unit, 0x01000193);

export function hashSubject(key: SubjectKey): number {
  if (typeof key === 'number') return mix32((key >>> 0) ^ mix32(Math.floor(key / 2 ** 32)));
  let hash = EMPTY_TEXT_HASH;
  for (let i = 0; i < key.length; i++) hash = hashUnit(hash, key.charCodeAt(i));
  return mix32(hash);
}

/** Uses the hash's high bits, which leaves the low ones even for hash tables inside a shard. */
export function shardOfHash(hash: number, shardCount: number): number {
  return Math.floor((hash / 2 ** 32) * shardCount);
}

export function shardOf(key: SubjectKey, shardCount: number): number {
  return shardOfHash(hashSubject(key), shardCount);
}
