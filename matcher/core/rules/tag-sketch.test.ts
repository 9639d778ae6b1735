import fc from 'fast-check';
import { expect, test } from 'vitest';
import { passes } from '../../../shared/filter/evaluate.ts';
import { parseFilter } from '../../../shared/filter/parse-pattern.ts';
import { packCodes } from '../../../shared/tags/packed-codes.ts';
import { Sketcher } from './sketcher.ts';
import { SubjectTags } from './subject-tags.ts';
import { passesTest, TagSketch } from './tag-sketch.ts';

const NAMES = Array.from({ length: 26 }, (_, index) => `t${index}`);
const scalar = fc.oneof(
  fc.integer({ min: -3, max: 40 }),
  fc.constantFrom(0.5, 34.999_999, 'a', 'b', 'c', '7'),
);
const fieldTest = fc.oneof(
  scalar,
  fc.tuple(fc.nat(20), fc.nat(20)).map(([low, width]) => ({ numeric: ['>=', low, '<', low + width + 1] })),
  fc.nat(40).map((bound) => ({ numeric: ['>', bound] })),
  fc.constantFrom({ exists: false }, { 'anything-but': 'a' }, { prefix: 'a' }, { 'none-of': [1] }, null),
);
const pattern = fc.dictionary(
  fc.constantFrom(...NAMES),
  fc.array(fieldTest, { minLength: 1, maxLength: 3 }),
  { minKeys: 1, maxKeys: 2 },
);
const rule = fc
  .oneof(
    pattern,
    fc.tuple(pattern, pattern).map(($or) => ({ $or })),
  )
  .map((tags) => ({ filter: parseFilter({ tags }), places: [] }));
const subject = fc.dictionary(
  fc.constantFrom(...NAMES),
  fc.oneof({ arbitrary: scalar, weight: 5 }, fc.array(scalar)),
  { minKeys: 20 },
);

/** Subjects are their own rows. Half the columns are coded, and t0 is not a loaded column, as a live tag is not. */
function tableOf(subjects) {
  const column = (name) => {
    const numbers = Uint32Array.from(subjects, (tags, row) => (name in tags ? row + 1 : 0));
    const codes = { words: packCodes(numbers, 7), bits: 7, meaning: (code) => subjects[code - 1][name] };
    return { valueAt: (row) => subjects[row]?.[name], codes: NAMES.indexOf(name) % 2 ? codes : undefined };
  };
  return new SubjectTags([{ rows: { rowOf: (row) => row, column }, tags: NAMES.slice(1) }]);
}

test('never rules out a subject that the filter passes, and rules out many that it does not', () => {
  const seen = { passing: 0, ruledOut: 0 };
  const many = (item) => fc.array(item, { minLength: 30, maxLength: 60 });
  const property = fc.property(many(rule), many(subject), fc.nat(30), (rules, subjects, knownRules) => {
    const sketch = new TagSketch(rules.slice(knownRules));
    const screens = rules.map((each) => sketch.screenOf(each));
    const words = new Int32Array(4);
    const sketcher = new Sketcher(sketch, tableOf(subjects));
    for (const [row, tags] of [...subjects.entries(), [-1, {}]]) {
      sketcher.draw(row, words, 1);
      rules.forEach(({ filter }, index) => {
        const { tests, ranges } = screens[index];
        const isOutside = ({ position, min, max }) =>
          sketcher.numberAt(position, row) < min || sketcher.numberAt(position, row) > max;
        const mayPass = tests.every((each) => passesTest(each, words, 1)) && !ranges.some(isOutside);
        if (!mayPass) seen.ruledOut++;
        if (!passes(filter, { tags })) return;
        seen.passing++;
        if (!mayPass) throw new Error(`rule ${index} was ruled out for ${JSON.stringify(tags)}`);
      });
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  expect(Math.min(seen.passing, seen.ruledOut)).toBeGreaterThan(1000);
});
