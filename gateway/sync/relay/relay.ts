import { keepRunning, sleep } from '../../../shared/runtime/retry.ts';
import type { StatusBoard } from '../status/status-board.ts';
import { OutboxStream } from './outbox-stream.ts';
import { Publisher, type PublisherOptions } from './publisher.ts';
import { findFreeSlot, isLostRace } from './slot.ts';

const STANDBY_INTERVAL_MS = 500;
const FORGET_INTERVAL_MS = 30_000;
/** A commit reaches the WAL a moment before other sessions can see it. */
const VISIBILITY_WAIT_MS = 2;
const OWED_MARKER_WAIT_MS = 20;

export interface RelayOptions extends PublisherOptions {
  postgresUrl: string;
  status: PublisherOptions['status'] & Pick<StatusBoard, 'checkpointedConfigNumber'>;
  signal: AbortSignal;
  forgetIntervalMs?: number;
}

async function relayChanges(
  stream: OutboxStream,
  publisher: Publisher,
  options: RelayOptions,
): Promise<void> {
  const { status, forgetIntervalMs = FORGET_INTERVAL_MS } = options;
  // A new slot announces nothing of what came before it.
  while (await publisher.publishNext()) stream.ended.throwIfAborted();
  for (let forgetAtMs = performance.now() + forgetIntervalMs; ; ) {
    stream.ended.throwIfAborted();
    const gatheringMs = publisher.gatherUntilMs - performance.now();
    if (gatheringMs > 0) await sleep(gatheringMs, stream.ended);
    const announced = stream.position;
    while (publisher.published < announced.number) {
      if (!(await publisher.publishNext())) await sleep(VISIBILITY_WAIT_MS);
      stream.ended.throwIfAborted();
    }
    stream.confirm(announced);
    if (performance.now() >= forgetAtMs) {
      await publisher.forgetBefore(status.checkpointedConfigNumber);
      forgetAtMs = performance.now() + forgetIntervalMs;
    }
    await publisher.markShards();
    await publisher.trimIfDue();
    const dueInMs = Math.min(forgetAtMs, publisher.trimAtMs) - performance.now();
    const waitMs = publisher.owesMarker ? OWED_MARKER_WAIT_MS : Math.max(1, dueInMs);
    await stream.waitBeyond(announced.number, waitMs);
  }
}

/** Returns at once if another gateway holds the slot; otherwise relays until something fails. */
async function tryToLead(options: RelayOptions): Promise<void> {
  const slot = await findFreeSlot(options);
  if (slot === undefined) return;
  const stream = new OutboxStream(options.postgresUrl);
  let publisher: Publisher | undefined;
  try {
    await stream.hold(slot, options.signal);
    publisher = await Publisher.open(options);
    await publisher.takeOver(stream.ended);
    options.log.info({ published: publisher.published }, 'this gateway is now the relay');
    await relayChanges(stream, publisher, options);
  } finally {
    await Promise.all([stream.close(), publisher?.close()]);
  }
}

/**
 * Carries config changes from PostgreSQL to the shards until `signal` aborts. Every gateway runs it:
 * the one that holds the replication slot works, and the others stand by.
 */
export function runRelay(options: RelayOptions): Promise<void> {
  const { signal, log } = options;
  return keepRunning({ what: 'relay config changes', signal, log }, async () => {
    while (!signal.aborted) {
      await tryToLead(options).catch((error: unknown) => {
        if (!isLostRace(error)) throw error;
      });
      await sleep(STANDBY_INTERVAL_MS, signal);
    }
  });
}
