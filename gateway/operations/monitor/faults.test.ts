import { expect, test } from 'vitest';
import { findFaults } from './faults.ts';

/** A window of 12 seconds that ends at `nowMs`, in which a shard has news that has not been archived since time 0. */
function codesAt(nowMs) {
  const window = Array.from({ length: 12 }, (_, index) => {
    const atMs = nowMs - 1000 * (11 - index);
    const offsets = { endOffset: 5, logOffset: 5, checkpointedOffset: 5, archivedOffset: 0 };
    const shard = { ...offsets, checkpointIntervalMs: 10_000, checkpointedAtMs: atMs, archivedAtMs: 0 };
    return { atMs, sources: [], subscribers: [], shards: [shard] };
  });
  return [...findFaults({ window, alarms: [], archiveIntervalMs: 15_000 })].map(({ code }) => code);
}

test('an archiver between two rounds has not stopped, however short the window', () => {
  expect(codesAt(30_000)).toEqual([]);
  expect(codesAt(45_000)).toEqual(['archive-stopped']);
});
