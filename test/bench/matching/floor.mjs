// The floor: stock kafkajs and JSON.parse, and nothing else. It reads one topic for each line of its input.
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import kafkajs from 'kafkajs';

for await (const line of createInterface({ input: process.stdin })) {
  const { topic, count, client } = JSON.parse(line);
  const kafka = new kafkajs.Kafka({ ...client, logLevel: kafkajs.logLevel.NOTHING });
  const consumer = kafka.consumer({ groupId: `floor-${randomUUID()}`, maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic, fromBeginning: true });
  let parsed = 0;
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.GROUP_JOIN, () => console.log('started'));
    consumer.on(consumer.events.CRASH, ({ payload }) => reject(payload.error));
    const eachBatch = async ({ batch }) => {
      for (const { value } of batch.messages) if (JSON.parse(value.toString()).ts > 0) parsed++;
      if (parsed >= count) resolve();
    };
    consumer.run({ eachBatch }).catch(reject);
  });
  console.log('done');
  await consumer.disconnect();
}
