import type { Logger } from 'pino';
import type { ConfigTransaction } from '../shared/database/change-config.ts';
import type { Database } from '../shared/database/database.ts';
import type { JobResult } from '../shared/jobs/job.ts';
import type { KafkaClient } from '../shared/kafka/client.ts';
import type { TableStorage } from '../shared/storage/shard-files.ts';

/** What one attempt at a job works with. */
export interface LoadContext extends TableStorage {
  db: Database;
  kafka: KafkaClient;
  log: Logger;
  /** Lends the uploaded table, as a local file or a folder of parts. */
  withTable<T>(use: (path: string) => Promise<T>): Promise<T>;
  /** The key in `store` that this attempt alone writes to. It says how many shards to cut a table for. */
  version: string;
  scratchFolder: string;
  signal: AbortSignal;
  /** Set during a recovery, when no shard is at work and none need be waited for. */
  isAlone?: boolean;
  onProgress(fraction: number): void;
}

/** A version that is whole in storage, and not yet in force. */
export interface Loaded {
  result: JobResult;
  /** Puts it in force and returns the change's number, or throws an InputError. It may add to `result`. */
  switchIn(tx: ConfigTransaction): Promise<number>;
}
