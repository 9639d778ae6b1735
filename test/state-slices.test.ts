/** The simulation's shards are too small for a checkpoint to pause, so here each pauses at every step. */
import { expect, test, vi } from 'vitest';
import { Shard } from '../matcher/core/shard.ts';
import * as slices from '../matcher/runtime/slices.ts';
import { sleep } from '../shared/runtime/retry.ts';
import { simulate } from './simulation/simulate.ts';
import { prepareStorage } from './simulation/storage.ts';

async function pausingAtEveryStep(steps, signal) {
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    await sleep(40, signal);
    signal?.throwIfAborted();
  }
}

test('a checkpoint that pauses is still of one instant: the log waits, and no match is lost', async () => {
  vi.spyOn(slices, 'inSlices').mockImplementation(pausingAtEveryStep);
  const encoding = new WeakSet();
  const seen = { pauses: 0, entriesInPauses: 0 };
  const { checkpointInSteps } = Shard.prototype;
  vi.spyOn(Shard.prototype, 'checkpointInSteps').mockImplementation(function* (put) {
    encoding.add(this);
    for (const _ of checkpointInSteps.call(this, put)) {
      seen.pauses++;
      yield;
    }
    encoding.delete(this);
  });
  for (const name of ['configure', 'ingest', 'advance']) {
    const apply = Shard.prototype[name];
    vi.spyOn(Shard.prototype, name).mockImplementation(function (...args) {
      if (encoding.has(this)) seen.entriesInPauses++;
      return apply.apply(this, args);
    });
  }
  const storage = await prepareStorage();
  for (let seed = 0; seed < 4; seed++) await simulate(seed, storage);
  expect(seen.pauses).toBeGreaterThan(40);
  expect(seen.entriesInPauses).toBe(0);
}, 120_000);
