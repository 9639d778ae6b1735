// What one value costs against a filter of one pattern, and of thousands. It fails on a wrong answer.
import assert from 'node:assert/strict';
import { FilterIndex } from '../../../dist/matcher/core/filter-index/filter-index.js';
import { parseFilter } from '../../../dist/shared/filter/parse-pattern.js';

const DOCUMENTS = 2000;
const ROUND_DOCUMENTS = 200;
const MEASURE_MS = 1000;

let seed = 1;
function random(below) {
  seed = (seed * 48271) % 0x7fffffff;
  return seed % below;
}
const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const word = (length) => String.fromCharCode(...many(length, () => 97 + random(26)));
const WORDS = many(9000, () => word(9));

const anyUrl = () => `https://${word(7)}.example/${word(12)}/${word(12)}`;
const wildcard = (i) => ({ wildcard: `*${WORDS[i]}*` });
const oneList = (entryOf) => (count) => [{ x: many(count, entryOf) }];

/** For each: how many patterns, the rules that hold them, a value that passes none, and one that passes the first. */
const CASES = {
  '*word* wildcards': [9000, oneList(wildcard), anyUrl, `https://${WORDS[0]}.example`],
  prefixes: [
    9000,
    oneList((i) => ({ prefix: `https://${WORDS[i]}${'/'.repeat(i % 20)}` })),
    anyUrl,
    `https://${WORDS[0]}.example`,
  ],
  'equals-ignore-case': [
    9000,
    oneList((i) => ({ 'equals-ignore-case': WORDS[i] })),
    anyUrl,
    WORDS[0].toUpperCase(),
  ],
  'CIDR blocks': [
    9000,
    oneList((i) => ({ cidr: `11.${i >> 8}.${i & 255}.0/${24 + (i % 8)}` })),
    () => `10.${many(3, () => random(256)).join('.')}`,
    '11.0.0.1',
  ],
  'numeric ranges': [
    3000,
    oneList((i) => ({ numeric: ['>=', 2 * i, '<', 2 * i + 1] })),
    () => 2 * random(3000) + 1.5,
    0.5,
  ],
  '$or branches': [
    500,
    (count) => {
      const branches = many(count, (i) => ({ kind: ['visit'], x: [wildcard(i)] }));
      return count === 1 ? branches : [{ $or: branches }];
    },
    anyUrl,
    WORDS[0],
  ],
  'rules of three wildcards': [
    3000,
    (count) => many(count, (i) => ({ x: many(3, (j) => wildcard(3 * i + j)) })),
    anyUrl,
    WORDS[0],
  ],
};

/** In the quickest round. One document in a hundred passes. */
function microsecondsEach(patterns, missOf, hit) {
  const index = new FilterIndex();
  for (const [rule, pattern] of patterns.entries()) index.add(rule, parseFilter(pattern));
  const documents = JSON.parse(
    JSON.stringify(many(DOCUMENTS, (i) => ({ kind: 'visit', x: i % 100 === 0 ? hit : missOf() }))),
  );
  let bestMs = Infinity;
  for (let next = 0, endMs = performance.now() + MEASURE_MS; performance.now() < endMs; ) {
    const [passed, startMs] = [[], performance.now()];
    for (let i = 0; i < ROUND_DOCUMENTS; i++) index.match(documents[next++ % DOCUMENTS], passed);
    bestMs = Math.min(bestMs, performance.now() - startMs);
    assert.deepEqual(
      passed,
      many(ROUND_DOCUMENTS / 100, () => 0),
    );
  }
  return Number(((1000 * bestMs) / ROUND_DOCUMENTS).toFixed(2));
}

console.table(
  Object.entries(CASES).map(([patterns, [count, rulesOf, missOf, hit]]) => ({
    patterns,
    count,
    'µs with one': microsecondsEach(rulesOf(1), missOf, hit),
    'µs with all': microsecondsEach(rulesOf(count), missOf, hit),
  })),
);
