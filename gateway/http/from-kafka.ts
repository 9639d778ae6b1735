import type { Logger } from 'pino';
import { InputError } from '../../shared/input-error.ts';
import { unavailable } from './problem.ts';

/** Less than a transaction may stay idle, since provisioning waits on Kafka inside one. */
const KAFKA_DEADLINE_MS = 5000;

/** Awaits calls to Kafka. If they fail or hang, the answer is a prompt 503, and the log has the cause. */
export async function fromKafka<T>(log: Pick<Logger, 'warn'>, calls: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${KAFKA_DEADLINE_MS} ms`)), KAFKA_DEADLINE_MS);
  });
  try {
    return await Promise.race([calls, deadline]);
  } catch (error) {
    if (error instanceof InputError) throw error;
    log.warn({ cause: String(error) }, 'a call to Kafka failed');
    throw unavailable('Kafka is unavailable');
  } finally {
    clearTimeout(timer);
  }
}
