import type { Logger } from 'pino';
import type { Database } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import type { ArchiverSettings } from '../../shared/settings.ts';
import type { Store } from '../../shared/storage/store.ts';

/** What the parts of one archiver share. */
export interface HistoryContext {
  settings: ArchiverSettings;
  db: Database;
  kafka: KafkaClient;
  store: Store;
  shardCount: number;
  scratchFolder: string;
  log: Logger;
  signal: AbortSignal;
}

export interface InquiryContext extends HistoryContext {
  inquiryId: string;
  /** Has the archivers write all that the shard log and these topics hold now. False if the time runs out first. */
  catchUp(deliveryTopics: readonly string[], timeoutMs: number): Promise<boolean>;
}

/** For answers that would be wrong, and not just old, without all that has happened. */
export async function requireCaughtUp(
  context: InquiryContext,
  deliveryTopics: readonly string[],
): Promise<void> {
  if (!(await context.catchUp(deliveryTopics, 600_000)))
    throw new InputError('the archive is too far behind: try again once it has caught up');
}
