/**
 * Long work, cut into steps of about a millisecond. Whoever drives it may let other work run between two steps, but
 * must not change the shard until the last: all that is written is then of one instant.
 */
export type Steps<Result = void> = Generator<void, Result, void>;

/** Does all the steps without a pause. */
export function finish<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

const STEP_SLOTS = 1024;

/** Acts on each slot below `end`, in order. */
export function* overSlots(end: number, act: (slot: number) => void): Steps {
  for (let from = 0; from < end; from += STEP_SLOTS) {
    actOnEach(from, Math.min(end, from + STEP_SLOTS), act);
    yield;
  }
}

/** V8 runs a loop faster outside a generator. */
function actOnEach(from: number, to: number, act: (slot: number) => void): void {
  for (let slot = from; slot < to; slot++) act(slot);
}
