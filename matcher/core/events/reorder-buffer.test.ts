import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Event } from './event.ts';
import { ReorderBuffer } from './reorder-buffer.ts';

const LANES = [
  { topic: 'a', partition: 2, epoch: 0 },
  { topic: 'a', partition: 10, epoch: 0 },
  { topic: 'b', partition: 0, epoch: 0 },
];

test('drains what is strictly earlier, by time, topic, partition and arrival, and keeps the rest', () => {
  const step = fc.record({ timeMs: fc.nat(8), lane: fc.nat(2), drains: fc.nat(9).map((n) => n === 0) });
  const property = fc.property(fc.array(step, { maxLength: 300, size: 'max' }), (steps) => {
    const buffer = new ReorderBuffer();
    const reused = new Event();
    let model = [];
    const subjects = (visit) => {
      const seen = [];
      visit((event) => seen.push(event.subject));
      return seen;
    };
    steps.forEach(({ timeMs, lane, drains }, at) => {
      if (!drains) {
        const subject = at % 3 ? 1000 + at : `text-${at}`;
        buffer.add(Object.assign(reused, { subject, timeMs, lane: LANES[lane] }));
        model.push({ subject, timeMs, lane });
        return;
      }
      const due = model
        .filter((each) => each.timeMs < timeMs)
        .sort((a, b) => a.timeMs - b.timeMs || a.lane - b.lane);
      model = model.filter((each) => each.timeMs >= timeMs);
      expect(subjects((apply) => buffer.drain(timeMs, apply))).toEqual(due.map(({ subject }) => subject));
    });
    expect(subjects((visit) => buffer.forEach(visit))).toEqual(model.map(({ subject }) => subject));
    expect(buffer.size).toBe(model.length);
  });
  fc.assert(property, { seed: 1 });
});
