import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { retry } from '../runtime/retry.ts';
import { type Fetched, OffsetOutOfRangeError, type Reader } from './log.ts';

export interface FollowOptions {
  topic: string;
  partition: number;
  offset: number;
  signal: AbortSignal;
  log: Pick<Logger, 'warn'>;
}

type OnFetched = (fetched: Fetched) => void | Promise<void>;

/** Retries until it has read. Gives undefined as soon as `signal` aborts, even in the middle of a long poll. */
async function readNext(
  reader: Reader,
  options: FollowOptions,
  offset: number,
): Promise<Fetched | undefined> {
  const { topic, partition, signal, log } = options;
  let onAbort = (): void => {};
  const outcome = await new Promise<Fetched | OffsetOutOfRangeError | undefined>((resolve) => {
    onAbort = () => resolve(undefined);
    signal.addEventListener('abort', onAbort);
    retry({ what: `read ${topic}[${partition}]`, signal, log }, () =>
      reader.read(topic, partition, offset).catch((error: unknown) => {
        if (error instanceof OffsetOutOfRangeError) return error;
        throw error;
      }),
    ).then(resolve, onAbort);
  });
  signal.removeEventListener('abort', onAbort);
  if (signal.aborted) return undefined;
  if (outcome instanceof OffsetOutOfRangeError) throw outcome;
  return outcome;
}

/**
 * Reads until `signal` aborts, then resolves. Failed reads are retried; an OffsetOutOfRangeError, or
 * an error from `onFetched`, rejects.
 */
export async function follow(reader: Reader, options: FollowOptions, onFetched: OnFetched): Promise<void> {
  // Any number of partitions may be followed under one signal, and each listens to it.
  setMaxListeners(0, options.signal);
  let fetched = await readNext(reader, options, options.offset);
  while (fetched) {
    await onFetched(fetched);
    fetched = await readNext(reader, options, fetched.nextOffset);
  }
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
  setMaxListeners(0, options.signal);
  for (let { offset } = options; ; ) {
    const fetched = await readNext(reader, options, offset);
    if (!fetched) throw options.signal.reason;
    await onFetched(fetched);
    offset = fetched.nextOffset;
    if (fetched.caughtUp) return offset;
  }
}
