import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY_MS } from '../../../shared/time/calendar.ts';
import { TimerWheel } from './timer-wheel.ts';

test('wakes those who are due, and others only if their timer is weeks away, whether time creeps or leaps', () => {
  const step = fc.record({
    verb: fc.constantFrom('set', 'set', 'wakeBy', 'wakeBy', 'cancel', 'wake'),
    slot: fc.oneof(fc.nat(8), fc.nat(300)),
    // Late events set timers behind the clock.
    aheadMs: fc.constantFrom(-2500, 0, 1, 400, 999, 1000, 3000, 2e9, 1e11),
  });
  const property = fc.property(fc.array(step, { maxLength: 150, size: 'max' }), (steps) => {
    const wheel = new TimerWheel();
    const model = new Map();
    // The time from which a subject may be woken early.
    const earlyFrom = new Map();
    let nowMs = 10_000;
    const set = (slot, dueMs) => {
      wheel.set(slot, dueMs);
      model.set(slot, dueMs);
      earlyFrom.set(slot, dueMs === Infinity ? dueMs : Math.min(dueMs, nowMs + 30 * DAY_MS));
    };
    for (const { verb, slot, aheadMs } of steps) {
      if (verb === 'set') set(slot, nowMs + aheadMs);
      if (verb === 'cancel') set(slot, Infinity);
      if (verb === 'wakeBy') {
        wheel.wakeBy(slot, nowMs + aheadMs);
        model.set(slot, Math.min(model.get(slot) ?? Infinity, nowMs + aheadMs));
        earlyFrom.set(
          slot,
          Math.min(earlyFrom.get(slot) ?? Infinity, nowMs + Math.min(aheadMs, 30 * DAY_MS)),
        );
      }
      if (verb === 'wake') {
        nowMs += Math.max(0, aheadMs);
        const due = [...model.keys()].filter((each) => model.get(each) <= nowMs);
        const mayBeDue = [...model.keys()].filter((each) => earlyFrom.get(each) <= nowMs);
        const woken = [];
        wheel.wakeThrough(nowMs, (each) => {
          woken.push(each);
          set(each, each % 2 ? nowMs + each : Infinity);
        });
        expect(woken).toEqual(expect.arrayContaining(due));
        expect(mayBeDue).toEqual(expect.arrayContaining(woken));
        expect(new Set(woken).size).toBe(woken.length);
      }
      expect(wheel.wakeMsOf(slot)).toBeLessThanOrEqual(model.get(slot) ?? Infinity);
      expect(wheel.wakeMsOf(slot)).toBeGreaterThanOrEqual(earlyFrom.get(slot) ?? Infinity);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
