import { describe, expect, test } from 'vitest';
import { SourceClock } from './source-clock.ts';

/** The wall clock at the start. Event times are far older, unless a test says otherwise. */
const W = 1_000_000_000;

function twoLanes(quietSeconds = 0) {
  const clock = new SourceClock();
  const report = (partition, change) => {
    const first = { topic: 't', partition, epoch: 0, nextOffset: 0, newestMs: -1, lastEventAtMs: 0 };
    clock.observe({ ...(clock.markOf(`t/${partition}`) ?? first), ...change });
  };
  const read = (lanes = ['t/0', 't/1']) => clock.read(lanes, { latenessSeconds: 5, quietSeconds });
  return {
    report,
    read,
    event(partition, newestMs, atMs, emptyAtMs = W + atMs) {
      const nextOffset = (clock.markOf(`t/${partition}`)?.nextOffset ?? 0) + 1;
      report(partition, { nextOffset, newestMs, lastEventAtMs: W + atMs, emptyAtMs });
    },
    empty: (partition, atMs) => report(partition, { emptyAtMs: W + atMs }),
    allEmpty(atMs) {
      for (const partition of [0, 1]) report(partition, { emptyAtMs: W + atMs });
      return read();
    },
  };
}

describe('a flowing source', () => {
  test('is at the least of its partitions, less the lateness', () => {
    const lanes = twoLanes();
    lanes.event(0, 50_000, 0);
    lanes.event(1, 30_000, 0);
    expect(lanes.read()).toEqual({ frontierMs: 30_000, clockMs: 25_000, stalled: false, drained: false });
  });

  test('is not set back by a former reader, but follows a new epoch', () => {
    const lanes = twoLanes();
    lanes.event(0, 50_000, 0);
    lanes.report(0, { nextOffset: 0, newestMs: 10_000 });
    expect(lanes.read(['t/0']).clockMs).toBe(45_000);
    lanes.report(0, { epoch: 1, nextOffset: 0, newestMs: 60_000 });
    expect(lanes.read(['t/0']).clockMs).toBe(55_000);
  });

  test('is not pushed past the wall clock less the lateness', () => {
    const lanes = twoLanes();
    for (const partition of [0, 1]) lanes.event(partition, W + 240_000, 0);
    expect(lanes.read().clockMs).toBe(W - 5000);
  });
});

describe('a partition', () => {
  /** Partition 1 falls silent at 10 s of event time, while partition 0 has an event each wall second. */
  function clockAfter(seconds, reportOne) {
    const lanes = twoLanes();
    lanes.event(1, 10_000, 0);
    for (let second = 0; second <= seconds; second++) {
      lanes.event(0, 100_000 + 1000 * second, 1000 * second);
      reportOne(lanes, 1000 * second + 100);
    }
    return lanes.read().clockMs;
  }

  test('is left out once it has had no backlog and no event for 2 seconds', () => {
    expect(clockAfter(1, (lanes, atMs) => lanes.empty(1, atMs))).toBe(5000);
    expect(clockAfter(2, (lanes, atMs) => lanes.empty(1, atMs))).toBe(97_000);
  });

  test('is not quiet while it has a backlog', () => {
    expect(clockAfter(10, (lanes) => lanes.report(1, { emptyAtMs: null }))).toBe(5000);
  });

  test('is not quiet while it is unreachable: it vouches only for what was read by its last report', () => {
    const untilSecondThree = (lanes, atMs) => atMs < 4000 && lanes.empty(1, atMs);
    expect(clockAfter(5, untilSecondThree)).toBe(98_000);
    expect(clockAfter(60, untilSecondThree)).toBeLessThanOrEqual(98_000);
  });

  test('is not quiet while it is unassigned', () => {
    const lanes = twoLanes();
    lanes.event(0, 50_000, 0);
    lanes.empty(0, 60_000);
    expect(lanes.read()).toMatchObject({ clockMs: 0, stalled: false });
  });
});

describe('a quiet source', () => {
  test('runs on at the pace of the wall clock, passes a lone event, and stalls', () => {
    const lanes = twoLanes();
    lanes.event(0, 50_000, 0);
    expect(lanes.allEmpty(2000)).toMatchObject({ clockMs: 45_000, stalled: false });
    expect(lanes.allEmpty(5000)).toMatchObject({ clockMs: 48_000, stalled: false });
    expect(lanes.allEmpty(7001)).toMatchObject({ clockMs: 50_001, stalled: true });
    expect(lanes.allEmpty(86_400_000)).toMatchObject({ clockMs: 50_001, stalled: true });
  });

  test('runs on for quietSeconds more', () => {
    const lanes = twoLanes(60);
    lanes.event(0, 50_000, 0);
    expect(lanes.allEmpty(37_000)).toMatchObject({ clockMs: 80_000, stalled: false });
    expect(lanes.allEmpty(100_000)).toMatchObject({ clockMs: 110_001, stalled: true });
  });

  test('runs on only as far as every partition has reported', () => {
    const lanes = twoLanes();
    lanes.event(0, 50_000, 0);
    lanes.allEmpty(3000);
    lanes.empty(0, 60_000);
    expect(lanes.read()).toMatchObject({ clockMs: 46_000, stalled: false });
  });

  test('has no clock, and is stalled, before its first event', () => {
    expect(twoLanes().allEmpty(0)).toMatchObject({ clockMs: 0, stalled: true });
  });

  test('counts all its partitions again when it wakes', () => {
    const lanes = twoLanes();
    lanes.event(0, 50_000, 0);
    lanes.allEmpty(60_000);
    lanes.event(0, 900_000, 61_000);
    lanes.empty(1, 62_000);
    expect(lanes.read().stalled).toBe(false);
    expect(lanes.read().clockMs).toBeLessThanOrEqual(50_001);
    lanes.event(1, 700_000, 62_500);
    expect(lanes.read().clockMs).toBe(695_000);
  });
});

test('a quiet lane vouches for the later of two reads that another lane made in one millisecond', () => {
  const clock = new SourceClock();
  const lane = { sourceSerial: 1, topic: 'feed', epoch: 0, emptyAtMs: null, lastEventAtMs: 100_000 };
  clock.observe({ ...lane, partition: 0, nextOffset: 1, newestMs: 5000 });
  clock.observe({ ...lane, partition: 0, nextOffset: 2, newestMs: 9000 });
  clock.observe({ ...lane, partition: 1, nextOffset: 0, newestMs: -1, lastEventAtMs: 0, emptyAtMs: 110_000 });
  expect(clock.read(['feed/0', 'feed/1'], { latenessSeconds: 0, quietSeconds: 0 }).frontierMs).toBe(9000);
});

test('a quiet source is drained once its clock has passed its newest event, long before it stalls', () => {
  const lanes = twoLanes(86_400);
  lanes.event(0, 50_000, 0);
  lanes.event(1, 50_000, 0);
  expect(lanes.allEmpty(7000)).toMatchObject({ clockMs: 50_000, stalled: false, drained: false });
  expect(lanes.allEmpty(7001)).toMatchObject({ clockMs: 50_001, stalled: false, drained: true });
  lanes.report(0, { emptyAtMs: null });
  expect(lanes.read().drained).toBe(false);
});
