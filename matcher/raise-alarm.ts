import { appendInOrder } from '../shared/kafka/append-in-order.ts';
import { type Alarm, encodeStatusRecord } from '../shared/status/status-record.ts';
import { TOPICS } from '../shared/topics.ts';
import type { WorkerContext } from './ports.ts';

/** Resolves once the alarm is stored. Only then may the caller move past what was lost. */
export async function raiseAlarm(
  { appender, log }: WorkerContext,
  alarm: Pick<Alarm, 'id' | 'code' | 'message'>,
  signal: AbortSignal,
): Promise<void> {
  log.error({ code: alarm.code }, alarm.message);
  const record = encodeStatusRecord({ type: 'alarm', ...alarm, raisedAtMs: Date.now() });
  await appendInOrder(appender, { topic: TOPICS.status, partition: 0, signal, log }, [record]);
}
