import { randomBytes } from 'node:crypto';
import kafkajs from 'kafkajs';
import { describe, expect, test } from 'vitest';
import { partitionName } from '../../../shared/kafka/data-requests.ts';
import {
  cleanUps,
  kafka,
  newClient,
  newTopic,
  range,
  readAll,
  records,
  stock,
  until,
  valuesIn,
} from './setup.ts';

/** Until the calling test ends. */
async function setBrokerConfig(name, value) {
  const stockAdmin = stock.admin();
  const alter = (configEntries) =>
    stockAdmin.alterConfigs({
      resources: [{ type: kafkajs.ConfigResourceTypes.BROKER, name: '1', configEntries }],
    });
  await stockAdmin.connect();
  await alter([{ name, value }]);
  cleanUps.push(() => alter([]).finally(() => stockAdmin.disconnect()));
}

describe('fenced writer', () => {
  test('a new writer fences the old, which stays dead and fences nobody', async () => {
    const topic = await newTopic();
    const old = await newClient().openFencedWriter('fence', topic, 0);
    expect(await old.commit(records('a', 'b'))).toEqual({ nextOffset: 2 });
    expect(await old.commit(records('c'))).toEqual({ nextOffset: 4 });
    const owner = await newClient().openFencedWriter('fence', topic, 0);
    for (const value of ['zombie', 'again']) {
      await expect(old.commit(records(value))).rejects.toThrow('INVALID_PRODUCER_EPOCH');
    }
    expect(await owner.commit([])).toEqual({ nextOffset: 5 });
    await owner.commit(records('d'));
    expect(await readAll(topic)).toEqual(['a', 'b', 'c', 'd']);
  });

  test.each([
    { errorCode: 19, isWritten: false },
    { errorCode: 20, isWritten: true },
    { errorCode: 7, isWritten: true },
  ])('a write that is answered with code $errorCode is sent again, and stands once', async (fault) => {
    const topic = await newTopic();
    const answer = new Map([[partitionName(topic, 0), { errorCode: fault.errorCode, baseOffset: -1 }]]);
    let produces = 0;
    const client = newClient(({ apiName }, send) =>
      apiName === 'Produce' && ++produces <= 2
        ? Promise.resolve(fault.isWritten && send()).then(() => answer)
        : undefined,
    );
    const writer = await client.openFencedWriter(topic, topic, 0);
    expect(await writer.commit(records('a', 'b'))).toEqual({ nextOffset: 2 });
    await writer.commit(records('c'));
    expect([produces, await readAll(topic)]).toEqual([4, ['a', 'b', 'c']]);
  });

  test('a commit that fails halfway leaves nothing, and the next writer opens on a finished log', async () => {
    const topic = await newTopic();
    let produces = 0;
    const client = newClient(({ apiName }) =>
      apiName === 'Produce' && ++produces === 2 ? Promise.reject(new Error('cut off')) : undefined,
    );
    const writer = await client.openFencedWriter('halfway', topic, 0);
    await expect(writer.commit(records(Buffer.alloc(600_000), Buffer.alloc(600_000)))).rejects.toThrow(
      'cut off',
    );
    await expect(writer.commit(records('later'))).rejects.toThrow('cut off');
    await client.openFencedWriter('halfway', topic, 0);
    const fetched = await client.openReader().read(topic, 0, 0);
    expect([valuesIn(fetched), fetched.nextOffset, fetched.caughtUp]).toEqual([[], 2, true]);
  });

  test('broker fault: a commit whose marker is dropped is not acknowledged, and the next writer aborts it', async () => {
    const topic = await newTopic();
    // The state that the fault leaves: the partition has a transaction open, and its coordinator has none.
    await setBrokerConfig('transaction.partition.verification.enable', 'false');
    let isCoordinatorSkipped = false;
    const answers = {
      AddPartitionsToTxn: { errors: [{ partitionErrors: [{ errorCode: 0 }] }] },
      EndTxn: { errorCode: 0 },
    };
    const client = newClient(({ apiName }) =>
      isCoordinatorSkipped && apiName in answers ? Promise.resolve(answers[apiName]) : undefined,
    );
    const writer = await until(async () => {
      isCoordinatorSkipped = false;
      const opened = await client.openFencedWriter('unmarked', topic, 0);
      isCoordinatorSkipped = true;
      await expect(opened.commit(records('unmarked'))).rejects.toThrow('has not reached');
      return opened;
    });
    await writer.close();
    expect((await kafka.openReader({ maxWaitMs: 20 }).read(topic, 0, 0)).caughtUp).toBe(false);

    const next = await newClient().openFencedWriter('unmarked', topic, 0);
    expect(await readAll(topic)).toEqual([]);
    await next.commit(records('marked'));
    expect(await readAll(topic)).toEqual(['marked']);
  });

  test('100 MB, with one record of 16 MB, go in one transaction', async () => {
    const topic = await newTopic(1, { 'max.message.bytes': String(17 * 2 ** 20) });
    const block = randomBytes(10_000);
    const values = range(8400).map((n) => (n === 100 ? randomBytes(16 * 2 ** 20) : block));
    const writer = await newClient().openFencedWriter('large', topic, 0);
    expect(await writer.commit(records(...values))).toEqual({ nextOffset: 8400 });
    const same = await readAll(topic, { pick: (record) => record.value().equals(values[record.offset]) });
    expect(same).toEqual(values.map(() => true));
  });
});
