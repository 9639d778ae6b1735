import type { Logger } from 'pino';
import { NewerFormatError } from '../../shared/format-version.ts';
import type { Reader } from '../../shared/kafka/log.ts';
import { nameOf, type ShardId } from '../../shared/layout.ts';
import { DROP_TIMES_KEY, DROPS_KEY } from '../delivery/drop-counts.ts';
import { Outbox, type OutboxContext } from '../delivery/outbox.ts';
import { HELD_PREFIX } from '../delivery/parcel.ts';
import { catchUp } from './catch-up.ts';
import { decodeHead, HEAD_KEY, type Head } from './checkpoint-format.ts';
import type { LocalCopies, LocalCopy } from './local-copy.ts';
import { Pieces } from './pieces.ts';

export interface RestoreContext extends Omit<OutboxContext, 'load'> {
  copies: LocalCopies;
  reader: Reader;
  shard: ShardId;
  signal: AbortSignal;
  log: Logger;
}

export interface Restored {
  copy: LocalCopy;
  pieces: Pieces;
  /** Undefined for a shard that has never been checkpointed. */
  head: Head | undefined;
  state: Map<string, Buffer>;
  outbox: Outbox;
  changelogRecordsRead: number;
}

/** Reads a shard's last checkpoint: from the local copy and the changelog's tail, or else the whole changelog. */
export async function restore(context: RestoreContext): Promise<Restored> {
  try {
    return await restoreThroughCopy(context);
  } catch (error) {
    if (context.signal.aborted || error instanceof NewerFormatError) throw error;
    context.log.warn(
      { cause: String(error) },
      'discarding the local copy, and rebuilding it from the changelog',
    );
    await context.copies.destroy(nameOf(context.shard));
    return restoreThroughCopy(context);
  }
}

async function restoreThroughCopy(context: RestoreContext): Promise<Restored> {
  const copy = await context.copies.open(nameOf(context.shard));
  try {
    const changelogRecordsRead = await catchUp(copy, context);
    const pieces = new Pieces();
    const outbox = new Outbox({ ...context, load: (key) => pieces.read(copy, key) });
    const state = new Map<string, Buffer>();
    for await (const [key, value] of pieces.join(copy.entries())) {
      if (key.startsWith(HELD_PREFIX)) outbox.restore(key, value);
      else if (key === DROPS_KEY) outbox.drops.restore(value);
      else if (key === DROP_TIMES_KEY) outbox.drops.restoreTimes(value);
      else state.set(key, value);
    }
    const head = state.get(HEAD_KEY);
    return { copy, pieces, head: head && decodeHead(head), state, outbox, changelogRecordsRead };
  } catch (error) {
    await copy.close();
    throw error;
  }
}
