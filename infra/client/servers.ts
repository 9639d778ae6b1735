import { type Logger, pino } from 'pino';
import { z } from 'zod';
import { type Database, directUrlOf, openDatabase } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import { KafkaClient, ownKafkaConnection } from '../../shared/kafka/client.ts';
import { setSealingKeys } from '../../shared/sealing/seal.ts';
import { readSettings, type ServerSettings, serverShape } from '../../shared/settings.ts';

export interface Servers {
  settings: ServerSettings;
  db: Database;
  kafka: KafkaClient;
  log: Logger;
  signal: AbortSignal;
}

/** Lends the servers that the environment names to a command that runs once. Their failures are the user's to mend. */
export async function withServers<T>(use: (servers: Servers) => Promise<T>): Promise<T> {
  const settings = readSettings(z.object(serverShape), process.env);
  setSealingKeys(settings);
  const log = pino({ level: 'silent' });
  const kafka = new KafkaClient(ownKafkaConnection(settings), 'weir-command', log);
  const db = openDatabase(directUrlOf(settings), 'weir-command');
  try {
    return await use({ settings, db, kafka, log, signal: new AbortController().signal });
  } catch (error) {
    if (error instanceof InputError || error instanceof TypeError) throw error;
    throw new InputError(`${(error as Error).message}\n"weir doctor" checks the servers.`);
  } finally {
    await Promise.all([kafka.close(), db.close()]);
  }
}
