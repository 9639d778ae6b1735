import type { Redis } from 'ioredis';
import type { Logger } from 'pino';
import type { Database } from '../../shared/database/database.ts';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import type { GatewaySettings } from '../../shared/settings.ts';
import type { Store } from '../../shared/storage/store.ts';
import type { MinuteCounters } from '../http/minute-counters.ts';
import type { Threads } from '../http/threads/threads.ts';
import type { Provisioner } from './provisioning/provisioner.ts';
import type { StatusBoard } from './status/status-board.ts';

/** What the features share. `runGateway` opens and closes all of it. */
export interface Services {
  settings: GatewaySettings;
  log: Logger;
  /** Aborts when the gateway begins to stop. */
  signal: AbortSignal;
  db: Database;
  /** Commands fail at once while Redis is down. */
  redis: Redis;
  counters: MinuteCounters;
  threads: Threads;
  kafka: KafkaClient;
  store: Store;
  status: StatusBoard;
  provisioner: Provisioner;
}
