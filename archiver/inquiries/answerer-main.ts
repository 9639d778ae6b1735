/** The entry point of an `Answerer`'s process. */
import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import { openRolesDatabase } from '../../shared/database/database.ts';
import { KafkaClient, ownKafkaConnection } from '../../shared/kafka/client.ts';
import { setSealingKeys } from '../../shared/sealing/seal.ts';
import type { ArchiverSettings } from '../../shared/settings.ts';
import { openStorage } from '../../shared/storage/open-store.ts';
import type { ArchiverContext } from '../context.ts';
import { answer } from './answer.ts';
import type { AnswererMessage, Assignment } from './answerer.ts';

const tell = (message: AnswererMessage): void => void process.send?.(message);

type Connections = Pick<ArchiverContext, 'db' | 'kafka' | 'log' | 'signal'>;

function connect(settings: ArchiverSettings): Connections {
  setSealingKeys(settings);
  // The archiver writes the lines, so that there is one log in one form.
  const log = pino(
    {
      level: settings.WEIR_LOG_LEVEL,
      base: null,
      timestamp: false,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => tell({ type: 'log', line: JSON.parse(line) }) },
  );
  // It never aborts: this process is killed instead.
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const kafka = new KafkaClient(ownKafkaConnection(settings), 'weir-archiver', log);
  return { db: openRolesDatabase(settings), kafka, log, signal };
}

let connections: Connections | undefined;
process.on('message', async ({ claim, ...given }: Assignment) => {
  connections ??= connect(given.settings);
  const store = await openStorage({ ...given.settings, WEIR_SCRATCH_DIR: given.scratchFolder });
  tell({ type: 'done', outcome: await answer({ ...connections, ...given, store }, claim) });
});
// An orderly exit would wait for DuckDB's query.
const die = (): void => void process.kill(process.pid, 'SIGKILL');
process.on('disconnect', die);
if (!process.connected) die();
// A terminal or a supervisor signals the whole group. It is for the archiver to put this one's work back.
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => {});
