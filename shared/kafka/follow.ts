import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { retry } from '../runtime/retry.ts';
import { extendTrail } from './leader-trail.ts';
import { type Fetched, type LeaderTrail, OffsetOutOfRangeError, type Reader } from './log.ts';

export interface FollowOptions {
  topic: string;
  partition: number;
  offset: number;
  /** What led to `offset`, if this goes on from an earlier reading. */
  topicId?: string;
  trail?: LeaderTrail;
  signal: AbortSignal;
  log: Pick<Logger, 'warn'>;
}

type OnFetched = (fetched: Fetched) => void | Promise<void>;

/** Resolves with the next offset once `isLast`, or with undefined as soon as `signal` aborts, even mid-poll. */
async function readUntil(
  reader: Reader,
  { topic, partition, offset, signal, log, topicId, trail = [] }: FollowOptions,
  onFetched: OnFetched,
  isLast: (fetched: Fetched) => boolean,
): Promise<number | undefined> {
  const retryOptions = { what: `read ${topic}[${partition}]`, signal, log };
  let nextOffset = offset;
  const read = (): Promise<Fetched | OffsetOutOfRangeError> =>
    reader.read(topic, partition, nextOffset, topicId, trail).catch((error: unknown) => {
      if (error instanceof OffsetOutOfRangeError) return error;
      throw error;
    });
  // Any number of partitions may share a signal, and adding a listener walks them all: so, once only.
  let interrupt = (): void => {};
  const onAbort = (): void => interrupt();
  setMaxListeners(0, signal);
  signal.addEventListener('abort', onAbort);
  try {
    for (;;) {
      const outcome = await new Promise<Fetched | OffsetOutOfRangeError | undefined>((resolve) => {
        interrupt = () => resolve(undefined);
        retry(retryOptions, read).then(resolve, interrupt);
      });
      if (!outcome || signal.aborted) return undefined;
      if (outcome instanceof OffsetOutOfRangeError) throw outcome;
      await onFetched(outcome);
      nextOffset = outcome.nextOffset;
      // Offset 0 holds in any log.
      if (nextOffset > 0) [topicId, trail] = [outcome.topicId, extendTrail(trail, outcome.spans)];
      if (isLast(outcome)) return nextOffset;
    }
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/**
 * Reads until `signal` aborts, then resolves. Failed reads are retried; an OffsetOutOfRangeError, or
 * an error from `onFetched`, rejects.
 */
export async function follow(reader: Reader, options: FollowOptions, onFetched: OnFetched): Promise<void> {
  await readUntil(reader, options, onFetched, () => false);
}

/**
 * Like `follow`, but resolves with the next offset once a read has caught up, which waits out any open
 * transaction. It rejects if `signal` aborts first, so that part of a log is never taken for all of it.
 */
export async function readToEnd(
  reader: Reader,
  options: FollowOptions,
  onFetched: OnFetched,
): Promise<number> {
  const nextOffset = await readUntil(reader, options, onFetched, (fetched) => fetched.caughtUp);
  if (nextOffset === undefined) throw options.signal.reason;
  return nextOffset;
}
