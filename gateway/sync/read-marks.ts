import type { Logger } from 'pino';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import { readToEnd } from '../../shared/kafka/follow.ts';
import type { Layout } from '../../shared/layout.ts';
import { compareMarks, decodeLaneMark, type LaneMark } from '../../shared/sources/lane-mark.ts';
import { topicsOf } from '../../shared/topics.ts';

/** The furthest mark of every lane of every source. It waits for Kafka until `signal` aborts. */
export async function readMarks(
  { kafka, log }: { kafka: Pick<KafkaClient, 'openReader'>; log: Pick<Logger, 'warn'> },
  layout: Layout,
  signal: AbortSignal,
): Promise<LaneMark[]> {
  const marks = new Map<string, LaneMark>();
  const reader = kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 });
  const from = { topic: topicsOf(layout).progress, partition: 0, offset: 0, signal, log };
  await readToEnd(reader, from, (fetched) =>
    fetched.forEach((record) => {
      const [key, value] = [String(record.key()), record.value()];
      if (value === null) return;
      const mark = decodeLaneMark(value);
      if (compareMarks(mark, marks.get(key) ?? mark) >= 0) marks.set(key, mark);
    }),
  ).finally(() => reader.close());
  return [...marks.values()];
}
