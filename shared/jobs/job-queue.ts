import { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { type Attempt, JOB_KINDS, type JobKind } from './job.ts';

export const QUEUE_PREFIX = 'weir';

export interface Ticket {
  id: string;
}

/** One queue for each kind, so that a cell table never waits behind a long load of tags. */
export class JobQueues {
  readonly #queues: Map<JobKind, Queue<Ticket>>;

  /** `redis` stays the caller's to close. */
  constructor(redis: Redis) {
    // Without the two skips, a queue that is made while Redis is down would never recover.
    const options = {
      connection: redis,
      prefix: QUEUE_PREFIX,
      skipWaitingForReady: true,
      skipVersionCheck: true,
    };
    this.#queues = new Map(
      JOB_KINDS.map((kind) => [kind, new Queue<Ticket>(kind, options).on('error', () => {})]),
    );
  }

  /** Asks for the attempt after this one. Asking again before a loader is done with the ticket adds nothing. */
  async offer(kind: JobKind, { id, attempt }: Attempt): Promise<void> {
    const options = { jobId: `${id}-${attempt}`, removeOnComplete: true, removeOnFail: true };
    await this.#queues.get(kind)?.add(kind, { id }, options);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
  }
}
