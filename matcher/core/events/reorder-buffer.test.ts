import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mix32 } from '../../../shared/subject.ts';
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

test('keeps that order over many chunks and a wide span of time, with stragglers in every chunk', () => {
  const buffer = new ReorderBuffer();
  const reused = new Event();
  const events = Array.from({ length: 20_000 }, (_, at) => {
    const timeMs = at % 100 === 0 ? 2e12 + (at % 700) : (mix32(at) % 5000) * 3e8;
    return { subject: 1000 + at, timeMs, lane: mix32(-at) % 3 };
  });
  for (const event of events) buffer.add(Object.assign(reused, event, { lane: { ...LANES[event.lane] } }));
  const drained = [];
  for (const beforeMs of [1e9, 1.9e12, Infinity])
    buffer.drain(beforeMs, ({ subject }) => drained.push(subject));
  expect(drained).toEqual(
    events.sort((a, b) => a.timeMs - b.timeMs || a.lane - b.lane).map(({ subject }) => subject),
  );
  expect(buffer.size).toBe(0);
});
