import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../../shared/database/database.ts';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { addFeed, cluster, range, untilMatched, weir } from './setup.ts';

describe('changes still reach the matchers', () => {
  it('after the replication slot is dropped', async () => {
    const db = openDatabase(cluster.env.WEIR_POSTGRES_URL);
    onTestFinished(() => db.close());
    await eventually(async () => {
      await db.query('SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots');
      expect(
        await db.query('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots'),
      ).toHaveLength(1);
    });
    const { send, matches } = await addFeed('new-slot');
    await send(0, 10);
    await untilMatched(matches, range(0, 10));
  });

  it('after Redis is flushed with a job waiting in it', async () => {
    const redis = new Redis(cluster.env.WEIR_REDIS_URL);
    onTestFinished(() => redis.disconnect());
    const { send, shop } = await addFeed('flushed');
    const thaw = cluster.freeze('tag-loader');
    onTestFinished(thaw);
    const { job } = await ok(
      weir.admin.put('/v1/tag-sets/people?key=user', 'user,tier\nuser-7,gold\nuser-8,tin'),
    );
    await eventually(async () => expect(await redis.keys(`*${job}*`)).not.toEqual([]));
    await redis.flushall();
    thaw();
    await eventually(async () =>
      expect((await ok(weir.admin.get(`/v1/jobs/${job}`))).status).toBe('succeeded'),
    );

    const gold = { id: 'gold', scenario: 'flushed', channel: 'gold', filter: { tags: { tier: ['gold'] } } };
    const matches = await shop.matches(await shop.subscribe(gold));
    await send(0, 100);
    await untilMatched(matches, [7, 57]);
  });
});
