import { dirname } from 'node:path';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { KafkaClient, ownKafkaConnection } from '../../shared/kafka/client.ts';
import { runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { answered, connect, ok } from '../support/live.ts';
import { rolesOn } from '../support/roles.ts';
import { startServers } from '../support/servers.ts';
import { keepLogs, SHARDS } from './cluster.ts';
import { say, seconds } from './run-chaos.ts';
import { startThreeBrokers } from './three-brokers.ts';
import { expectFlawless, startTrial } from './trial.ts';

const ROLES = ['gateway', 'matcher-1', 'matcher-2', 'tag-loader', 'archiver'];

/** An account with no more rights than docs/deployment.md lists. */
async function makeAccount(env) {
  const kafka = new KafkaClient(ownKafkaConnection(env), 'test', pino({ level: 'silent' }));
  const rule = (resourceType, name, pattern, operation) => ({
    principal: 'User:roles',
    resourceType,
    name,
    pattern,
    operation,
  });
  await kafka.admin.setScramPassword('roles', 'roles-password');
  await kafka.admin.allow([
    ...['topic', 'group', 'transactionalId'].map((type) => rule(type, 'weir.', 'prefixed', 'all')),
    ...['alter', 'describeConfigs'].map((operation) =>
      rule('cluster', 'kafka-cluster', 'literal', operation),
    ),
    rule('topic', 'city', 'literal', 'read'),
  ]);
  await kafka.close();
  return { WEIR_KAFKA_USERNAME: 'roles', WEIR_KAFKA_PASSWORD: 'roles-password' };
}

it('on three brokers, losing each in turn and restarting every role loses no match', async () => {
  const servers = await startServers({ only: ['postgres', 'redis'] });
  const directory = dirname(servers.env.WEIR_STORAGE);
  onTestFinished(({ task }) => {
    if (task.result?.state === 'fail') keepLogs(directory);
    return servers.stop();
  });
  const brokers = await startThreeBrokers(directory);
  onTestFinished(brokers.stop);
  const env = {
    ...servers.env,
    ...brokers.env,
    ...(await makeAccount(brokers.env)),
    WEIR_SHARDS: String(SHARDS),
  };
  const roles = await rolesOn(directory, env, ROLES);
  onTestFinished(() => roles.stop(), 60_000);
  await eventually(async () =>
    expect((await runWeir(['doctor'], roles.env)).stdout).toMatch(/Faults: 0. Warnings: 1./),
  );
  await roles.start();

  const asOperator = {
    'sasl.username': brokers.env.WEIR_KAFKA_USERNAME,
    'sasl.password': brokers.env.WEIR_KAFKA_PASSWORD,
  };
  const weir = await connect({
    info: () => ({ ...roles.info(), kafka: { ...roles.info().kafka, ...asOperator } }),
  });
  onTestFinished(weir.close);
  const trial = await startTrial({ weir, directory }, { id: 'city', seed: 3, subjectCount: 5000 });
  onTestFinished(() => trial.feed.close());
  for (const topic of ['weir.config', 'weir.shard-log', 'weir.changelog', 'weir.out.city.city-dwell'])
    expect(await weir.kafka.admin.replicationFactor(topic)).toBe(3);
  trial.feed.flow(1000);
  await trial.untilFlowing();

  async function strike(what, fault) {
    const struckAtMs = performance.now();
    await fault();
    await trial.untilFlowing();
    say(`${what}: flowing after ${seconds(performance.now() - struckAtMs)}`);
  }
  for (const index of [0, 1]) {
    await strike(`broker ${index + 1} killed`, () => brokers.kill(index));
    await strike(`broker ${index + 1} back`, () => brokers.start(index));
  }
  await strike('broker 3 lost for good', () => brokers.kill(2));
  for (const role of ROLES)
    await strike(`${role} restarted`, () => roles.stop([role]).then(() => roles.start([role])));

  const verdict = await trial.judge();
  say(
    `${verdict.events} events, ${verdict.expected} matches, ${verdict.repeats} repeats, ${JSON.stringify(verdict.wrong)}`,
  );
  expectFlawless(verdict);
  expect((await ok(weir.admin.get('/v1/alarms'))).items).toEqual([]);
  const reconciled = await answered(weir.admin, weir.admin.post('/v1/reconciliations', { hours: 1000 }));
  expect(reconciled).toMatchObject({ agreed: verdict.expected, missing: 0, extra: 0 });
});
