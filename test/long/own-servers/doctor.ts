import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readIdentity } from '../../../infra/stack/identity.ts';
import { runWeir } from '../../support/catalogue-cases.ts';
import { openKafka } from '../../support/gateway.ts';
import { directory, roles, servers, superuser, urlOf } from './setup.ts';

describe('weir doctor', () => {
  const linesOf = ({ stdout }, grade) =>
    stdout
      .split('\n')
      .filter((line) => line.startsWith(`  ${grade} `))
      .map((line) => line.slice(11));

  test('passes servers that will do, warns of a single broker, and leaves nothing behind', async () => {
    const result = await runWeir(['doctor'], roles.env);
    expect([result.code, linesOf(result, 'fault')], result.stderr).toEqual([0, []]);
    expect(linesOf(result, 'warning')).toEqual([
      'default.replication.factor is 1',
      'offsets.topic.replication.factor is 1',
      'transaction.state.log.replication.factor is 1',
      'min.insync.replicas is 1',
      'max_slot_wal_keep_size is -1',
    ]);
    expect(await superuser.query('SELECT slot_name FROM pg_replication_slots')).toEqual([]);
  });

  test('names each missing right and wrong setting, and how to mend it', async () => {
    const redis = new Redis(servers.env.WEIR_REDIS_URL);
    await redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
    writeFileSync(join(directory, 'file'), '');
    const { secrets } = readIdentity(join(directory, 'identity.json'));
    const result = await runWeir(['doctor'], {
      ...roles.env,
      WEIR_KAFKA_USERNAME: 'operator',
      WEIR_KAFKA_PASSWORD: secrets.kafkaOperator,
      WEIR_POSTGRES_URL: urlOf('guest', 'weir'),
      WEIR_STORAGE: join(directory, 'file'),
      WEIR_SESSION_TIMEOUT_MS: '500',
    });
    await redis.config('SET', 'maxmemory-policy', 'noeviction').finally(() => redis.disconnect());
    expect(result.code).toBe(1);
    expect(linesOf(result, 'fault').map((line) => line.split(':')[0])).toEqual([
      'group.min.session.timeout.ms is 1000',
      'cannot create a topic',
      'cannot grant and revoke',
      'cannot create tables and a publication',
      'cannot hold a replication slot',
      'cannot write, read, list and remove a file',
      'cannot write in the scratch folder',
    ]);
    expect(linesOf(result, 'warning')).toContain('maxmemory-policy is allkeys-lru');
    expect(result.stdout).toContain('ALTER ROLE guest REPLICATION;');
  });

  test('warns of a topic that would lose state, and of a transaction that a slot would wait for', async () => {
    const kafka = openKafka(roles.env);
    onTestFinished(() => kafka.admin.deleteTopics(['weir.changelog-64']).finally(() => kafka.close()));
    await kafka.admin.ensureTopic({ name: 'weir.changelog-64', partitions: 1 });
    const other = new pg.Client(servers.env.WEIR_POSTGRES_URL);
    await other.connect();
    onTestFinished(() => other.end());
    await other.query('BEGIN; SELECT pg_current_xact_id()');
    const result = await runWeir(['doctor'], roles.env);
    expect([result.code, linesOf(result, 'warning')]).toEqual([
      0,
      expect.arrayContaining([
        'weir.changelog-64 has cleanup.policy=delete, and could lose or refuse records',
        'a new slot must wait for a long transaction to end',
      ]),
    ]);
  });

  test('names a setting that is not valid', async () => {
    const result = await runWeir(['doctor'], { ...roles.env, WEIR_SESSION_TIMEOUT_MS: 'soon' });
    expect([result.code, linesOf(result, 'fault')]).toEqual([1, [expect.stringContaining('broke off')]]);
    expect(result.stdout).toContain('WEIR_SESSION_TIMEOUT_MS');
  });

  test('says which server refuses its password, and never shows one', async () => {
    const wrong = (url) => String(Object.assign(new URL(url), { password: 'hunter2' }));
    const result = await runWeir(['doctor'], {
      ...roles.env,
      WEIR_KAFKA_PASSWORD: 'hunter2',
      WEIR_POSTGRES_URL: wrong(roles.env.WEIR_POSTGRES_URL),
      WEIR_REDIS_URL: wrong(roles.env.WEIR_REDIS_URL),
    });
    expect(linesOf(result, 'fault')).toEqual(
      Array(3).fill(expect.stringMatching(/^cannot sign in: .*(password|credentials)/i)),
    );
    expect(result.stdout + result.stderr).not.toMatch(/hunter2|\n +at /);
  });
});
