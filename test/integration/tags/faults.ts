import { Redis } from 'ioredis';
import pg from 'pg';
import { afterEach, describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { startGateway, startProxy } from '../../support/gateway.ts';
import {
  admin,
  filesOf,
  history,
  jobOf,
  servers,
  settled,
  startLoader,
  stopLoader,
  stopLoaders,
  store,
  upload,
  uploadValue,
} from './setup.ts';

describe('faults', () => {
  afterEach(stopLoaders);

  /** Starts a loader, and keeps it between writing a job's files and putting them in force. */
  async function holdAtSwitch(id) {
    const lock = new pg.Client(servers.env.WEIR_POSTGRES_URL).on('error', () => {});
    await lock.connect();
    await lock.query('BEGIN; SELECT FROM config_counter FOR UPDATE');
    const loader = startLoader();
    await eventually(async () => expect(await jobOf(id)).toMatchObject({ status: 'running', progress: 1 }));
    return { loader, release: () => lock.end() };
  }

  test('jobs outlive a flushed Redis, and take effect in the order accepted', async () => {
    const jobs = [];
    for (const value of [1, 2, 3, 4]) jobs.push(await uploadValue('ordered', value));
    expect((await admin.delete('/v1/tag-sets/ordered')).body).toMatchObject({
      status: 409,
      code: 'conflict',
    });
    expect((await admin.delete(`/v1/jobs/${jobs[2]}`)).status).toBe(204);
    const redis = new Redis(servers.env.WEIR_REDIS_URL);
    await eventually(async () => expect(await redis.llen('weir:tag-set:wait')).toBeGreaterThanOrEqual(4));
    await redis.flushall().finally(() => redis.disconnect());
    startLoader();
    startLoader();
    await settled(jobs[3]);
    expect(await history('ordered')).toEqual([1, 2, 4]);
    const newest = (await admin.get('/v1/jobs?limit=2')).body;
    expect(newest.items.map(({ id }) => id)).toEqual([jobs[3], jobs[1]]);
    expect((await admin.get(`/v1/jobs?cursor=${newest.next}`)).body.items[0].id).toBe(jobs[0]);
  });

  test("a killed loader's job runs again, before the one behind it", async () => {
    const jobs = [await uploadValue('killed', 1), await uploadValue('killed', 2)];
    const { loader, release } = await holdAtSwitch(jobs[0]);
    await stopLoader(loader, 'SIGKILL');
    await release();
    expect(await history('killed')).toEqual([]);
    startLoader();
    await settled(jobs[1]);
    expect(await history('killed')).toEqual([1, 2]);
    expect((await jobOf(jobs[0])).attempts).toBe(2);
    expect(await filesOf(`${jobs[0]}-1`)).toEqual([]);
  });

  test('a frozen loader that wakes after it was replaced changes nothing', async () => {
    const jobs = [await uploadValue('frozen', 1), await uploadValue('frozen', 2)];
    const { loader, release } = await holdAtSwitch(jobs[0]);
    loader.kill('SIGSTOP');
    await release();
    const other = startLoader();
    await settled(jobs[1]);
    await stopLoader(other, 'SIGTERM');
    loader.kill('SIGCONT');
    // It takes one job at a time, so it has finished with the old one once it has done this.
    await settled(await uploadValue('frozen', 3));
    expect(await history('frozen')).toEqual([1, 2, 3]);
  });

  test('a loader works on through restarts of PostgreSQL and Redis, and stops cleanly', async () => {
    const job = await uploadValue('restarted', 1);
    const { loader, release } = await holdAtSwitch(job);
    await Promise.all([servers.restart('postgres'), servers.restart('redis')]);
    await release();
    expect((await settled(job)).attempts).toBe(1);
    await settled(await uploadValue('restarted', 2));
    expect(await history('restarted')).toEqual([1, 2]);
    expect(await stopLoader(loader, 'SIGTERM')).toBe(0);
  });

  test('both roles start, take a job and stop while Redis is away', async () => {
    const redis = await startProxy(servers.env.WEIR_REDIS_URL);
    redis.cut();
    const env = { ...servers.env, WEIR_REDIS_URL: redis.url };
    const loader = startLoader({ ...env, WEIR_LOG_LEVEL: 'warn' });
    const complaint = eventually(() =>
      expect(loader.output).toContain('could not queue the jobs that are due'),
    );
    const second = await startGateway(env);
    try {
      const answer = await second.admin.put('/v1/tag-sets/away?key=id', 'id,away\n1,1\n');
      expect(answer.status).toBe(202);
      await complaint;
      redis.restore();
      await settled(answer.body.job);
      redis.cut();
      expect(await stopLoader(loader, 'SIGTERM')).toBe(0);
    } finally {
      await second.stop();
      redis.close();
    }
  });

  test('a loader that is told to stop hands its job back', async () => {
    const rows = Array.from({ length: 1_000_000 }, (_, i) => `${i},${i}\n`);
    const job = await upload('/v1/tag-sets/large?key=id', `id,large\n${rows.join('')}`);
    const loader = startLoader();
    await eventually(async () => expect((await jobOf(job)).status).toBe('running'));
    expect(await stopLoader(loader, 'SIGTERM')).toBe(0);
    expect((await jobOf(job)).status).toBe('queued');
    startLoader();
    expect(await settled(job)).toMatchObject({ attempts: 2, result: { subjects: 1_000_000 } });
  });

  test('a job that cannot run fails in the end, and lets the next one through', async () => {
    const jobs = [await uploadValue('lost', 1), await uploadValue('lost', 2)];
    await store.remove(`uploads/${jobs[0]}`);
    startLoader();
    await settled(jobs[1]);
    expect((await jobOf(jobs[0])).error).toMatch(/failed 5 times.*ENOENT/);
    expect(await history('lost')).toEqual([2]);
  });
});
