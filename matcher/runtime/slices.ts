import { sleep } from '../../shared/runtime/retry.ts';
import type { Steps } from '../core/state/steps.ts';

/** Well under the 50 ms that anything may hold the thread, since a collection of garbage can fall within a slice. */
export const SLICE_MS = 15;

/** Does the steps, and lets the thread's other work run between slices of them. It rejects if `signal` aborts. */
export async function inSlices<Result>(steps: Steps<Result>, signal?: AbortSignal): Promise<Result> {
  for (let restedAtMs = Date.now(); ; ) {
    const step = steps.next();
    if (step.done) return step.value;
    if (Date.now() - restedAtMs < SLICE_MS) continue;
    await sleep(0, signal);
    signal?.throwIfAborted();
    restedAtMs = Date.now();
  }
}

/** The same steps. `onStep` hears how long each took, without the rests between them. */
export function* timed<Result>(steps: Steps<Result>, onStep: (tookMs: number) => void): Steps<Result> {
  for (;;) {
    const startedAtMs = Date.now();
    const step = steps.next();
    onStep(Date.now() - startedAtMs);
    if (step.done) return step.value;
    yield;
  }
}
