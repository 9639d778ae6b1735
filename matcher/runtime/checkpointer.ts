/**
 * The commit order, on which "no match is lost" rests:
 *
 *     1. take the state and the log offset, at one instant: the state is encoded in slices, while the log waits.
 *        Most of a large state is encoded beforehand, as the log goes on, and only what has changed since is left
 *     2. every match made before that instant is acknowledged, or else goes into the checkpoint as held
 *     3. commit all of it to the changelog, in one fenced transaction
 *     4. only then write the local copy, and trim the log
 *
 * A crash at any point goes back to the last step 3, and can only repeat matches. After a failure the shard's
 * memory no longer matches any checkpoint, so the caller must drop it and restore.
 */

import type { FencedWriter } from '../../shared/kafka/log.ts';
import { nameOf, type ShardId } from '../../shared/layout.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { ARCHIVED_GROUP, topicsOf } from '../../shared/topics.ts';
import type { PutState } from '../core/source-state.ts';
import type { Steps } from '../core/state/steps.ts';
import type { Outbox } from '../delivery/outbox.ts';
import { checkpointSeconds } from '../metrics.ts';
import type { WorkerContext } from '../ports.ts';
import { bookmarkWrite, type Head, headWrite } from './checkpoint-format.ts';
import type { LocalCopy } from './local-copy.ts';
import type { Pieces } from './pieces.ts';
import { inSlices, SLICE_MS } from './slices.ts';

const ACKNOWLEDGEMENT_WAIT_MS = 1000;
const TRIM_INTERVAL_MS = 60_000;

export interface CheckpointContext {
  worker: WorkerContext;
  shard: ShardId;
  writer: FencedWriter;
  copy: LocalCopy;
  outbox: Outbox;
  pieces: Pieces;
  /** Puts the state that changed, and returns the head that describes it. */
  capture(put: PutState): Steps<Head>;
  /** Some of that work, in parts between which the shard may change. `capture` must follow. */
  captureAhead(put: PutState): Iterable<Steps<unknown>>;
  hasSubscription(serial: number): boolean;
}

export class Checkpointer {
  committed: Head;
  /** Or when the shard was restored. */
  committedAtMs = Date.now();
  /** Set while the state is being encoded. Nothing may change the shard until it settles, and is unset. */
  capturing: Promise<unknown> | undefined = undefined;
  /** Set while the shard is being changed in slices. It never rejects. */
  private heldOff: Promise<unknown> | undefined = undefined;
  private readonly context: CheckpointContext;
  private last: Promise<void> = Promise.resolve();
  private trimmedAtMs = 0;

  constructor(context: CheckpointContext, committed: Head) {
    this.context = context;
    this.committed = committed;
  }

  /** Checkpoints run one after another, and once one has failed so do all that follow. */
  checkpoint(signal: AbortSignal): Promise<void> {
    this.last = this.last.then(() => this.commit(signal));
    return this.last;
  }

  /** Whether the shard's log waits for work that needs nothing but the thread. */
  get isHoldingLog(): boolean {
    return this.capturing !== undefined || this.heldOff !== undefined;
  }

  /** Runs a change of the shard that has pauses in it. No state is taken from its start to its end. */
  async holdOff(change: () => Promise<void>): Promise<void> {
    while (this.capturing) await this.capturing;
    const changing = change().finally(() => {
      this.heldOff = undefined;
    });
    this.heldOff = changing.catch(() => {});
    await changing;
  }

  private async commit(signal: AbortSignal): Promise<void> {
    const { writer, copy, outbox, pieces, capture, captureAhead } = this.context;
    const stopTimer = checkpointSeconds.startTimer();
    // Only a key's last value is written: an earlier one may hold somebody who has been erased since.
    const values = new Map<string, Buffer | null>();
    const put: PutState = (key, value) => values.set(key, value);
    const parts = captureAhead(put)[Symbol.iterator]();
    for (let restedAtMs = Date.now(); ; ) {
      while (this.heldOff) await this.heldOff;
      // A shard that has failed may have stopped in the middle of an entry.
      signal.throwIfAborted();
      const part = parts.next();
      if (part.done) break;
      await this.holdingLog(part.value, signal);
      if (Date.now() - restedAtMs < SLICE_MS) continue;
      await sleep(0, signal);
      restedAtMs = Date.now();
    }
    const sealed = outbox.seal();
    const head = await this.holdingLog(capture(put), signal);

    await outbox.settle(sealed, signal, ACKNOWLEDGEMENT_WAIT_MS);
    signal.throwIfAborted();
    const noteWritten = await inSlices(outbox.hold(sealed, put, this.context.hasSubscription), signal);
    const writes = [...[...values].flatMap(([key, value]) => pieces.split(key, value)), headWrite(head)];

    const currentAtMs = Date.now();
    const records = writes.map(([key, value]) => ({ key, value }));
    const { nextOffset } = await writer.commit(records);
    this.committed = head;
    this.committedAtMs = currentAtMs;

    signal.throwIfAborted();
    await copy.write([...writes, bookmarkWrite({ changelogOffset: nextOffset, currentAtMs })]);
    noteWritten();
    stopTimer();
    this.trimLog();
  }

  private holdingLog<Result>(steps: Steps<Result>, signal: AbortSignal): Promise<Result> {
    const capturing = inSlices(steps, signal).finally(() => {
      this.capturing = undefined;
    });
    this.capturing = capturing;
    return capturing;
  }

  private trimLog(): void {
    const { worker, shard } = this.context;
    if (Date.now() - this.trimmedAtMs < TRIM_INTERVAL_MS) return;
    this.trimmedAtMs = Date.now();
    const { admin } = worker.kafka;
    const { logOffset } = this.committed;
    const { shardLog } = topicsOf(shard);
    admin
      .groupOffsets(ARCHIVED_GROUP, shardLog)
      .then((archived) =>
        admin.trim(shardLog, shard.index, Math.min(logOffset, archived.get(shard.index) ?? Infinity)),
      )
      .catch((error: unknown) =>
        worker.log.warn({ shard: nameOf(shard), cause: String(error) }, 'could not trim the shard log'),
      );
  }
}
