import type { Logger } from 'pino';
import type { Database, Queryable } from '../shared/database/database.ts';
import { InputError } from '../shared/input-error.ts';
import { ARCHIVE_BEHIND } from '../shared/inquiries/inquiry.ts';
import type { KafkaClient } from '../shared/kafka/client.ts';
import type { ArchiverSettings } from '../shared/settings.ts';
import type { Store } from '../shared/storage/store.ts';

/** What the parts of one archiver share. */
export interface ArchiverContext {
  settings: ArchiverSettings;
  db: Database;
  kafka: KafkaClient;
  store: Store;
  scratchFolder: string;
  log: Logger;
  signal: AbortSignal;
  /** DuckDB's limit in each workspace. */
  queryMemoryMb: number;
  /** Those whose erasure has been under way at some time since the work began. No file is read with their rows. */
  erasedSubjects?(tx?: Queryable): Promise<string[]>;
}

export interface InquiryContext extends ArchiverContext {
  inquiryId: string;
  /** Has the archivers write all that the shard log and these topics hold now. False if the time runs out first, or they get no further. */
  catchUp(deliveryTopics: readonly string[], timeoutMs: number): Promise<boolean>;
  /** What an earlier attempt saved. An attempt can be killed at any moment, and the next begins from here. */
  progress: unknown;
  /** It must hold no subject. Rejects if this attempt is over. */
  saveProgress(progress: object): Promise<void>;
}

/** How long a question waits for the archive: while its caller holds a request open, or follows a `Location`. */
export const CATCH_UP_TIMEOUT_MS = { prompt: 20_000, long: 600_000 };

/** An answer from an archive that is behind would pass for a whole one. */
export async function requireCaughtUp(
  context: InquiryContext,
  deliveryTopics: readonly string[],
  pace: keyof typeof CATCH_UP_TIMEOUT_MS,
): Promise<void> {
  if (!(await context.catchUp(deliveryTopics, CATCH_UP_TIMEOUT_MS[pace])))
    throw new InputError(ARCHIVE_BEHIND);
}
