import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NOT_LEFT, VisitRecords } from './visit-records.ts';

test('a visit keeps its fields as it goes between the short form and the long', () => {
  const step = fc.record({
    visit: fc.nat(3),
    verb: fc.constantFrom('open', 'dwell', 'leave', 'return'),
    enteredAtMs: fc.constantFrom(0, 2 ** 31, 1_777_593_600_001, 2 ** 43 - 1, 2 ** 43, 253_402_300_799_999),
    origin: fc.constantFrom(0, 0, 3, -70_000),
    seconds: fc.constantFrom(0, 1800, 2 ** 21 - 1, 2 ** 21, 315_360_000),
  });
  const property = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    const records = new VisitRecords();
    records.reserve(4);
    const model = new Map();
    for (const [at, { visit, verb, enteredAtMs, origin, seconds }] of steps.entries()) {
      const known = model.get(visit);
      if (verb === 'open' || known === undefined) {
        if (known) records.release(visit);
        records.fill(visit, at, enteredAtMs, origin, at + 1);
        model.set(visit, {
          fence: at,
          enteredAtMs,
          origin,
          fieldsNumber: at + 1,
          dwelledSeconds: 0,
          unseenMs: NOT_LEFT,
        });
      } else if (verb === 'dwell') {
        records.setDwelledSeconds(visit, seconds);
        known.dwelledSeconds = seconds;
      } else if (verb === 'leave') {
        records.startGrace(visit, known.enteredAtMs + 5000, known.enteredAtMs + at);
        known.unseenMs = 5000 - at;
        expect(records.leftAtMsNear(visit, known.enteredAtMs)).toBe(known.enteredAtMs + 5000);
      } else {
        records.cancelGrace(visit);
        known.unseenMs = NOT_LEFT;
      }
      for (const [each, fields] of model)
        expect(Object.fromEntries(Object.keys(fields).map((name) => [name, records[name](each)]))).toEqual(
          fields,
        );
    }
  });
  fc.assert(property, { seed: 1 });
});
