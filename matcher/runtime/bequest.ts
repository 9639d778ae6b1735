/**
 * How a shard's state reaches its heirs when the cluster grows:
 *
 *     parent   … log ─▶ split ─▶ last checkpoint ─▶ one transaction on each heir's changelog
 *     heir     waits for that transaction ─▶ starts like any shard, at offset 0 of its own log
 *
 * The last checkpoint never changes, so whoever owns the parent after a crash makes the same bequests. It skips
 * the heirs that have a checkpoint, as they may be far beyond it.
 */

import { randomUUID } from 'node:crypto';
import { follow } from '../../shared/kafka/follow.ts';
import type { Fetched, Reader } from '../../shared/kafka/log.ts';
import { heirsOf, nameOf, type ShardId } from '../../shared/layout.ts';
import { aborted, runTogether } from '../../shared/runtime/task.ts';
import { type SubjectKey, shardOf } from '../../shared/subject.ts';
import { topicsOf } from '../../shared/topics.ts';
import type { Shard } from '../core/shard.ts';
import type { PutState } from '../core/source-state.ts';
import { shareUndelivered } from '../delivery/share-undelivered.ts';
import type { WorkerContext } from '../ports.ts';
import { configOfHead, headWrite } from './checkpoint-format.ts';
import type { LocalCopy, StateWrite } from './local-copy.ts';
import { Pieces } from './pieces.ts';
import { inSlices } from './slices.ts';

/** Each has its whole state in memory once more, and a connection of its own. */
const HEIRS_AT_ONCE = 4;

export interface Parent {
  id: ShardId;
  shard: Shard;
  /** It holds the last checkpoint. */
  copy: LocalCopy;
}

/** Whoever writes a shard's changelog does so under this id, and so fences every other writer. */
export function openChangelog(
  { kafka }: WorkerContext,
  id: ShardId,
): ReturnType<typeof kafka.openFencedWriter> {
  return kafka.openFencedWriter(`weir.shard.${nameOf(id)}`, topicsOf(id).changelog, id.index);
}

function hasRecords(fetched: Fetched): boolean {
  let count = 0;
  fetched.forEach(() => void count++);
  return count > 0;
}

/** Reads a shard's changelog until it finds a checkpoint, or until `givesUp` after a read that brought none. */
async function findCheckpoint(
  { log }: WorkerContext,
  reader: Reader,
  id: ShardId,
  { givesUp, signal }: { givesUp(fetched: Fetched, fromOffset: number): boolean; signal: AbortSignal },
): Promise<boolean> {
  const over = new AbortController();
  const from = { topic: topicsOf(id).changelog, partition: id.index, offset: 0, log };
  let [isFound, offset] = [false, 0];
  await runTogether(signal, [
    (stop) =>
      follow(reader, { ...from, signal: stop }, (fetched) => {
        isFound ||= hasRecords(fetched);
        if (isFound || givesUp(fetched, offset)) over.abort();
        offset = fetched.nextOffset;
      }),
    (stop) => aborted(over.signal, stop),
  ]);
  signal.throwIfAborted();
  return isFound;
}

async function withReader<T>({ kafka }: WorkerContext, use: (reader: Reader) => Promise<T>): Promise<T> {
  const reader = kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 2 ** 12 });
  return use(reader).finally(() => reader.close());
}

/**
 * The parent's heirs that seem to have no checkpoint yet. It does not wait for a transaction that is open, so it may
 * name one too many. It asks for one at a time, as a fetch brings a large batch of its first partition only.
 */
export function waitingHeirs(
  worker: WorkerContext,
  parent: ShardId,
  laterCount: number,
  signal: AbortSignal,
): Promise<ShardId[]> {
  const givesUp = ({ caughtUp, nextOffset }: Fetched, offset: number): boolean =>
    caughtUp || nextOffset === offset;
  return withReader(worker, async (reader) => {
    const waiting: ShardId[] = [];
    for (const heir of heirsOf(parent, laterCount))
      if (!(await findCheckpoint(worker, reader, heir, { givesUp, signal }))) waiting.push(heir);
    return waiting;
  });
}

/** For whoever has fenced the heir's other writers. A read that brings nothing says so only if it has caught up. */
function hasCheckpoint(worker: WorkerContext, heir: ShardId, signal: AbortSignal): Promise<boolean> {
  return withReader(worker, (reader) =>
    findCheckpoint(worker, reader, heir, { givesUp: ({ caughtUp }) => caughtUp, signal }),
  );
}

/** An heir must not open its changelog before this, or it would fence the parent that is writing it. */
export async function awaitBequest(
  worker: WorkerContext,
  reader: Reader,
  heir: ShardId,
  signal: AbortSignal,
): Promise<void> {
  await findCheckpoint(worker, reader, heir, { givesUp: () => false, signal });
}

export async function bequeath(
  worker: WorkerContext,
  { id, shard, copy }: Parent,
  laterCount: number,
  signal: AbortSignal,
): Promise<void> {
  const [eldest] = heirsOf(id, laterCount);
  const undelivered = await shareUndelivered(new Pieces().join(copy.entries()), id, laterCount);

  async function bequeathTo(heir: ShardId): Promise<void> {
    const writer = await openChangelog(worker, heir);
    try {
      // An earlier owner of the parent may have got there since the last look. From here on it cannot.
      if (await hasCheckpoint(worker, heir, signal)) return;
      const [pieces, writes, isEldest] = [new Pieces(), [] as StateWrite[], heir.index === eldest.index];
      const put: PutState = (key, value) => void (value && writes.push(...pieces.split(key, value)));
      const isHeirs = (subject: SubjectKey): boolean => shardOf(subject, laterCount) === heir.index;
      await inSlices(shard.bequeathInSteps(isHeirs, isEldest, put), signal);
      undelivered.bequeath(heir.index, isEldest, put);
      writes.push(headWrite({ lineage: randomUUID(), logOffset: 0, ...configOfHead(shard.config) }));
      await writer.commit(writes.map(([key, value]) => ({ key, value })));
    } finally {
      await writer.close();
    }
  }

  const heirs = await waitingHeirs(worker, id, laterCount, signal);
  while (heirs.length > 0) await Promise.all(heirs.splice(0, HEIRS_AT_ONCE).map(bequeathTo));
}
