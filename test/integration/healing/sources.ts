import kafkajs from 'kafkajs';
import { describe, expect, it } from 'vitest';
import { intakeGroup } from '../../../shared/topics.ts';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import {
  addFeed,
  alarmsAbout,
  connected,
  eventAt,
  kafka,
  keepSending,
  range,
  START_MS,
  sourceStatus,
  stock,
  untilMatched,
  weir,
  whileMatcherIsStopped,
} from './setup.ts';

describe('a source', () => {
  it('has partitions that are added to it read from their start, with no event late', async () => {
    const { matches } = await addFeed('growing');
    const feed = keepSending('growing', 0);
    await eventually(() => expect(matches.length).toBeGreaterThan(10));
    await weir.kafka.admin.addPartitions('growing', 4);
    feed.endOffsets.push(0, 0, 0);
    const countBefore = feed.count;
    await eventually(() => expect(matches.length).toBeGreaterThan(countBefore + 100));
    await feed.pause();

    expect(Math.min(...feed.endOffsets)).toBeGreaterThan(0);
    await untilMatched(matches, range(0, feed.count));
    await weir.untilSettled('growing', feed.count);
    expect((await sourceStatus('growing')).counts.late).toBe(0);
  });

  it('raises an alarm for records that were removed before they were read, and goes on', async () => {
    const { send, matches } = await addFeed('trimmed');
    await send(0, 10);
    await untilMatched(matches, range(0, 10));
    await whileMatcherIsStopped(async () => {
      await send(10, 30);
      await kafka.admin.trim('trimmed', 0, 25);
    });
    await untilMatched(matches, [...range(0, 10), ...range(25, 30)]);
    await eventually(async () =>
      expect(await alarmsAbout('trimmed')).toMatchObject([
        { code: 'source-records-lost', message: expect.stringContaining('Offsets 10 to 24') },
      ]),
    );
  });

  it.each([
    ['shorter', 5],
    ['longer', 30],
  ])(
    'raises an alarm for a topic that was made again and is %s, and reads it from its start',
    async (id, count) => {
      const { send, matches } = await addFeed(id);
      await send(0, 20);
      await untilMatched(matches, range(0, 20));
      await whileMatcherIsStopped(async () => {
        await kafka.admin.deleteTopics([id]);
        await kafka.admin.ensureTopic({ name: id, partitions: 1 });
        await send(20, 20 + count);
      });
      await untilMatched(matches, range(0, 20 + count));
      await eventually(async () =>
        expect(await alarmsAbout(id)).toMatchObject([{ code: 'source-partition-reset' }]),
      );
    },
  );

  it('fires its timers although one of its partitions is quiet', async () => {
    const { shop } = await addFeed('half-quiet', 3);
    await ok(weir.admin.put('/v1/scenarios/gone', { source: 'half-quiet', kind: 'absence' }));
    const silences = await shop.matches(
      await shop.subscribe({ id: 'gone', scenario: 'gone', params: { seconds: 60 } }),
    );
    await weir.produce('half-quiet', 1, [{ ...eventAt(0), user: 'ann' }]);
    keepSending('half-quiet', 1);
    await eventually(() =>
      expect(silences).toMatchObject([{ subject: 'ann', time: new Date(START_MS + 60_000).toISOString() }]),
    );
  });

  describe('with a transactional producer', () => {
    async function transactionsOn(topic, partition) {
      const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
      const producer = await connected(stock.producer({ transactionalId: topic, createPartitioner }));
      return async (from, to) => {
        const transaction = await producer.transaction();
        const messages = range(from, to).map((n) => ({ partition, value: JSON.stringify(eventAt(n)) }));
        await transaction.send({ topic, messages });
        return transaction;
      };
    }

    it('does not take a partition for idle while it has a backlog that cannot be read yet', async () => {
      const { matches } = await addFeed('blocked', 2);
      const begin = await transactionsOn('blocked', 1);
      const open = await begin(0, 10);
      const feed = keepSending('blocked', 10);
      // Five seconds' worth: far longer than it takes to leave out a partition that is really quiet.
      await eventually(async () =>
        expect((await sourceStatus('blocked')).counts.events).toBeGreaterThan(250),
      );
      expect(matches).toEqual([]);

      await open.commit();
      await feed.pause();
      await untilMatched(matches, range(0, 10 + feed.count));
      await weir.untilSettled('blocked', 10 + feed.count);
      expect((await sourceStatus('blocked')).counts.late).toBe(0);
    });

    it('matches no aborted record, and counts no marker as lag', async () => {
      const { matches } = await addFeed('atomic');
      const begin = await transactionsOn('atomic', 0);
      await (await begin(0, 5)).commit();
      await (await begin(5, 10)).abort();
      await (await begin(10, 15)).commit();
      await (await begin(15, 20)).abort();

      await weir.untilSettled('atomic', 10);
      await untilMatched(matches, [...range(0, 5), ...range(10, 15)]);
      // Twenty records, and four markers.
      await eventually(async () => {
        expect((await kafka.admin.partitionOffsets('atomic', 0)).endOffset).toBe(24);
        expect((await kafka.admin.groupOffsets(intakeGroup('atomic'), 'atomic')).get(0)).toBe(24);
      });
    });
  });
});
