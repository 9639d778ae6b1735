/** Runs one piece of work at a time, in the order asked. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  take<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.last.then(work);
    // Without its result, which must not be kept in memory.
    this.last = turn.then(
      () => {},
      () => {},
    );
    return turn;
  }
}
