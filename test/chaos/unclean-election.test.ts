import { dirname } from 'node:path';
import kafkajs from 'kafkajs';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { KafkaClient, ownKafkaConnection } from '../../shared/kafka/client.ts';
import { securityOptions } from '../../shared/kafka/connection.ts';
import { extendTrail } from '../../shared/kafka/leader-trail.ts';
import { LogTruncatedError } from '../../shared/kafka/log.ts';
import { eventually } from '../support/eventually.ts';
import { startServers } from '../support/servers.ts';
import { startThreeBrokers } from './three-brokers.ts';

const TOPIC = 'feed';
const PATIENCE_MS = 120_000;

/** On the first two brokers, either of which may lead alone. */
async function createFragileTopic(connection) {
  const options = { ...connection, ...securityOptions(connection), logLevel: kafkajs.logLevel.NOTHING };
  const admin = new kafkajs.Kafka(options).admin();
  const configEntries = [
    { name: 'unclean.leader.election.enable', value: 'true' },
    { name: 'min.insync.replicas', value: '1' },
  ];
  const replicaAssignment = [{ partition: 0, replicas: [1, 2] }];
  await admin.createTopics({
    waitForLeaders: false,
    topics: [{ topic: TOPIC, replicaAssignment, configEntries }],
  });
  await admin.disconnect();
}

it('after a real unclean election, a reader goes on from the cut', async () => {
  const servers = await startServers({ only: ['redis'] });
  onTestFinished(() => servers.stop());
  const brokers = await startThreeBrokers(dirname(servers.env.WEIR_STORAGE));
  onTestFinished(brokers.stop);
  const connection = ownKafkaConnection(brokers.env);
  const kafka = new KafkaClient(connection, 'test', pino({ level: 'silent' }));
  onTestFinished(() => kafka.close());
  await eventually(() => createFragileTopic(connection), PATIENCE_MS);

  const [appender, reader] = [kafka.openAppender(), kafka.openReader()];
  const endOffset = async () => (await kafka.admin.partitionOffsets(TOPIC, 0)).endOffset;
  const append = async (text, atOffset) => {
    await eventually(async () => expect(await endOffset()).toBe(atOffset), PATIENCE_MS);
    const records = [...text].map((value) => ({ key: null, value }));
    await appender.append(TOPIC, 0, records);
  };
  let position = { offset: 0, trail: [] };
  let seen = '';
  const readUntil = (text) =>
    eventually(async () => {
      const fetched = await reader.read(TOPIC, 0, position.offset, undefined, position.trail);
      fetched.forEach((record) => {
        seen += record.value();
      });
      position = { offset: fetched.nextOffset, trail: extendTrail(position.trail, fetched.spans) };
      expect([seen, fetched.caughtUp]).toEqual([text, true]);
    }, PATIENCE_MS);

  await append('abc', 0);
  await readUntil('abc');
  await brokers.kill(1);
  await append('defgh', 3);
  await readUntil('abcdefgh');
  await brokers.kill(0);
  await brokers.start(1);
  await append('STUVWXYZ', 3);

  const cut = await eventually(async () => {
    const outcome = await reader
      .read(TOPIC, 0, position.offset, undefined, position.trail)
      .catch((error) => error);
    expect(outcome).toBeInstanceOf(LogTruncatedError);
    return outcome;
  }, PATIENCE_MS);
  expect(cut.divergence.offset).toBe(3);
  position = cut.divergence;
  await readUntil('abcdefghSTUVWXYZ');
});
