import { expect, test } from 'vitest';
import { RepeatMarks } from './repeat-marks.ts';

/** As in a pack, the events share one lane object. */
function accepted(marks, offsets, { partition = 0, epoch = 0 } = {}) {
  const lane = { topic: 'a', partition, epoch };
  return offsets.filter((offset) => marks.accept(lane, offset));
}

test('takes only what is new of a pack that overlaps earlier ones', () => {
  const marks = new RepeatMarks();
  expect(accepted(marks, [0, 3, 4])).toEqual([0, 3, 4]);
  expect(accepted(marks, [3, 4, 7])).toEqual([7]);
});

test('takes all the events of one record, once', () => {
  const marks = new RepeatMarks();
  expect(accepted(marks, [5, 5, 5])).toEqual([5, 5, 5]);
  expect(accepted(marks, [5, 5, 5, 6, 6])).toEqual([6, 6]);
});

test('keeps lanes apart, also after a restore', () => {
  const marks = new RepeatMarks();
  accepted(marks, [9]);
  const restored = new RepeatMarks(JSON.parse(JSON.stringify(marks.list())));
  expect(accepted(restored, [2], { partition: 1 })).toEqual([2]);
  expect(accepted(restored, [2, 9, 10])).toEqual([10]);
});

test('starts again in a new epoch, and takes nothing more from the old one', () => {
  const marks = new RepeatMarks();
  accepted(marks, [9]);
  expect(accepted(marks, [0], { epoch: 1 })).toEqual([0]);
  expect(accepted(marks, [10])).toEqual([]);
  expect(accepted(marks, [0, 1], { epoch: 1 })).toEqual([1]);
});
