import { expect, test } from 'vitest';
import { FeedWatch } from './feed-watch.ts';

test('a thin sample of a busy feed finds a subject on every second event, and a field on every fourth', () => {
  const watch = new FeedWatch();
  for (let index = 0; index < 200_000; index++) {
    const event = {
      subject: index % 2 === 0 ? 'nobody' : `person ${index}`,
      cell: null,
      lon: Number.NaN,
      fieldsJson: JSON.stringify({ rat: index % 4 === 0 ? '5G' : null }),
    };
    watch.noteEvent(event, { topic: 'feed', partition: 0 }, index);
  }
  const { events, sampled, judged, frequent, fieldCounts, positioned } = watch.take();
  expect([events, positioned]).toEqual([200_000, 0]);
  expect(sampled).toBeLessThan(600);
  expect(new Set(frequent.map(([subject]) => subject))).toEqual(new Set(['nobody']));
  expect(frequent.reduce((sum, [, count]) => sum + count, 0) / judged).toBeCloseTo(0.5, 0.7);
  expect(new Map(fieldCounts).get('rat') / sampled).toBeCloseTo(0.25, 0.7);
  expect(watch.take()).toBeUndefined();
});
