import { beforeEach, expect, test } from 'vitest';
import { seal, setSealingKeys } from '../sealing/seal.ts';
import { toSubjectKey } from '../subject.ts';
import { Erasures } from './erasures.ts';

beforeEach(() => setSealingKeys({ WEIR_SEALING_KEY: 'a key' }));

const erased = (number, atMs, subjects) => ({
  number,
  kind: 'safeguard',
  key: `erased/job-${number}`,
  value: {
    type: 'erased',
    atMs,
    subjects: Array.isArray(subjects) ? seal(JSON.stringify(subjects)) : subjects,
  },
});

function erasuresOf(...changes) {
  const erasures = new Erasures();
  for (const change of changes) erasures.apply(change);
  return erasures;
}

test("a subject's last erasure covers what was written until then, in whatever order it is asked", () => {
  const changes = [erased(1, 100, ['ann', '0571']), erased(2, 200, ['bob']), erased(3, 300, ['ann'])];
  const questions = [
    ['ann', 301, undefined],
    ['ann', 300, 'job-3'],
    ['bob', 201, undefined],
    ['bob', 150, 'job-2'],
    ['ann', 50, 'job-3'],
    ['0571', 100, 'job-1'],
    ['571', 0, undefined],
  ];
  for (const order of [questions, questions.toReversed()]) {
    const erasures = erasuresOf(...changes);
    for (const [subject, sinceMs, job] of order)
      expect(erasures.find(toSubjectKey(subject), sinceMs)?.job).toBe(job);
  }
});

test('a list is opened only when a question reaches back to it', () => {
  const erasures = erasuresOf(erased(1, 100, 'no JSON'), erased(2, 200, ['bob']));
  expect(erasures.find('bob', 150)?.job).toBe('job-2');
  erasures.apply(erased(3, 300, ['cat']));
  expect(erasures.find('cat', 250)?.job).toBe('job-3');
  expect(() => erasures.find('bob', 100)).toThrow(SyntaxError);
});

test('a record that has expired is forgotten, and no other with it', () => {
  const erasures = erasuresOf(erased(1, 100, ['ann', 'bob']), erased(2, 200, ['bob']));
  expect(erasures.subjectsFrom(1)).toEqual(['ann', 'bob']);
  expect(erasures.subjectsFrom(2)).toEqual(['bob']);
  erasures.apply({ number: 3, kind: 'safeguard', key: 'erased/job-1', value: null });
  expect(erasures.subjectsFrom(1)).toEqual(['bob']);
});

test.each([
  ['{"id":"+8613900000001","ts":', true],
  ['x|13900000001|y', true],
  ['13900000002', false],
  ['"ann"', true],
  ['ann', true],
  ['the channel', false],
])('text %j names someone erased: %s', (text, isNamed) => {
  expect(Erasures.of(['13900000001', 'ann']).areNamedIn(text)).toBe(isNamed);
});
