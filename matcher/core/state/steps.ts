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
