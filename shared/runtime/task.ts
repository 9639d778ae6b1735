import { once, setMaxListeners } from 'node:events';

/** Background work that ends when it is stopped, or when its parent's signal aborts. */
export class Task {
  /** Never rejects. */
  readonly done: Promise<void>;
  private readonly controller = new AbortController();

  /** `onError` hears of a failure of `work`, unless that comes after the stop. */
  constructor(
    parent: AbortSignal,
    work: (signal: AbortSignal) => Promise<void>,
    onError: (error: unknown) => void,
  ) {
    // By hand, since in Node 20 `AbortSignal.any` keeps every child alive for as long as the parent.
    const abort = (): void => this.controller.abort();
    setMaxListeners(0, parent);
    parent.addEventListener('abort', abort);
    if (parent.aborted) abort();
    const { signal } = this.controller;
    this.done = Promise.resolve(signal)
      .then(work)
      .catch((error: unknown) => {
        if (!signal.aborted) onError(error);
      })
      .finally(() => {
        parent.removeEventListener('abort', abort);
        abort();
      });
  }

  stop(): Promise<void> {
    this.controller.abort();
    return this.done;
  }
}

/** Runs the loops together. When one ends or fails the others are stopped, and its failure is thrown. */
export async function runTogether(
  parent: AbortSignal,
  loops: readonly ((signal: AbortSignal) => Promise<void>)[],
): Promise<void> {
  const errors: unknown[] = [];
  const tasks = loops.map((loop) => new Task(parent, loop, (error) => errors.push(error)));
  await Promise.race(tasks.map(({ done }) => done));
  await Promise.all(tasks.map((task) => task.stop()));
  if (errors.length > 0) throw errors[0];
}

/** Resolves when `awaited` aborts, or when `signal` does. */
export function aborted(awaited: AbortSignal, signal: AbortSignal): Promise<void> {
  return awaited.aborted ? Promise.resolve() : once(awaited, 'abort', { signal }).then(noop, noop);
}

function noop(): void {}
