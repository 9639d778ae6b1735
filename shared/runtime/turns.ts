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

/** Runs one piece of work at a time for each key. It keeps nothing of a key that has no work. */
export class TurnsByKey {
  private readonly queues = new Map<string, { turns: Turns; length: number }>();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const queue = this.queues.get(key) ?? { turns: new Turns(), length: 0 };
    this.queues.set(key, queue);
    queue.length++;
    return queue.turns.take(work).finally(() => {
      if (--queue.length === 0) this.queues.delete(key);
    });
  }
}
