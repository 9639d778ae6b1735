import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { describe, expect, test, vi } from 'vitest';
import { consumeTopics } from '../../../shared/kafka/consume.ts';
import { UnknownTopicError } from '../../../shared/kafka/log.ts';
import { Sockets } from '../../../shared/kafka/sockets.ts';
import { admin, appender, cleanUps, connection, newClient, newTopic, records, until } from './setup.ts';

describe('admin', () => {
  test('topics are made, grown and deleted, each as often as asked', async () => {
    const spec = { name: 'lifecycle', partitions: 2 };
    await Promise.all([admin.ensureTopic(spec), admin.ensureTopic(spec)]);
    await appender.append('lifecycle', 1, records('a'));
    await admin.addPartitions('lifecycle', 3);
    await admin.addPartitions('lifecycle', 3);
    await appender.append('lifecycle', 2, records('b', 'c'));
    expect(await admin.partitionCounts(['lifecycle', 'missing'])).toEqual(new Map([['lifecycle', 3]]));
    expect((await admin.offsets('lifecycle')).map(({ endOffset }) => endOffset)).toEqual([0, 1, 2]);
    expect(await admin.listTopics()).toContain('lifecycle');
    await admin.deleteTopics(['lifecycle', 'missing']);
    expect(await admin.listTopics()).not.toContain('lifecycle');
    await expect(admin.offsets('lifecycle')).rejects.toThrow(UnknownTopicError);
    await expect(admin.ensureTopic({ ...spec, configs: { 'no.such': '1' } })).rejects.toThrow('no.such');
  });

  test('topics that are asked about at once share their requests, and one that is missing fails alone', async () => {
    const topics = await Promise.all([newTopic(1), newTopic(2)]);
    await appender.append(topics[1], 1, records('a', 'b'));
    const own = newClient().admin;
    const sent = vi.spyOn(Sockets.prototype, 'send');
    const outcomes = await Promise.allSettled(
      [...topics, topics[1], 'missing'].map((each) => own.offsets(each)),
    );
    const names = sent.mock.calls.map(([, { request }]) => request?.apiName);
    sent.mockRestore();
    const ends = outcomes.map(({ value, reason }) => value?.map(({ endOffset }) => endOffset) ?? reason);
    expect(ends).toEqual([[0], [0, 2], [0, 2], expect.any(UnknownTopicError)]);
    expect(names.filter((name) => name === 'ListOffsets')).toHaveLength(2);
  });

  test('offsets are committed for a group with no members', async () => {
    const topic = await newTopic(3);
    expect(await admin.groupOffsets('lag', topic)).toEqual(new Map());
    await admin.commitGroupOffsets('lag', [
      { topic, partition: 0, offset: 0 },
      { topic, partition: 2, offset: 2 ** 40 },
    ]);
    expect(Object.fromEntries(await admin.groupOffsets('lag', topic))).toEqual({ 0: 0, 2: 2 ** 40 });
  });

  test('an account reads what its ACLs allow, until they or its password are taken away', async () => {
    const [mine, theirs] = await Promise.all([newTopic(), newTopic()]);
    await appender.append(mine, 0, [{ key: 'k', value: 'hello', headers: { h: 'é' } }]);
    await admin.setScramPassword('ada', 'first');
    const read = { principal: 'User:ada', operation: 'read' };
    const acls = [
      { ...read, resourceType: 'topic', name: mine, pattern: 'literal' },
      { ...read, resourceType: 'group', name: 'ada-', pattern: 'prefixed' },
    ];
    await admin.allow(acls);
    expect(new Set(await admin.listAcls('User:ada'))).toEqual(new Set(acls));

    const ada = { username: 'ada', password: 'first' };
    const readAs = (account, topic) => newClient(undefined, account).openReader().read(topic, 0, 0);
    await expect(readAs(ada, theirs)).rejects.toThrow('TOPIC_AUTHORIZATION_FAILED');
    const stop = new AbortController();
    const options = { topics: [mine], groupId: 'ada-1', fromBeginning: true, signal: stop.signal };
    await consumeTopics({ ...connection, ...ada }, options, (record) => stop.abort(record));
    expect(stop.signal.reason).toMatchObject({ offset: 0, value: Buffer.from('hello'), headers: { h: 'é' } });
    expect(await admin.groupOffsets('ada-1', mine)).toEqual(new Map([[0, 1]]));

    await expect(admin.removeAcls({})).rejects.toThrow('name a principal');
    await admin.removeAcls({ principal: 'User:ada', resourceType: 'topic' });
    expect(await admin.listAcls('User:ada')).toEqual([acls[1]]);
    await expect(readAs(ada, mine)).rejects.toThrow('TOPIC_AUTHORIZATION_FAILED');

    const second = { ...ada, password: 'second' };
    await admin.setScramPassword('ada', 'second');
    await until(() => expect(readAs(ada, mine)).rejects.toThrow('authentication failed'));
    await expect(readAs(second, mine)).rejects.toThrow('TOPIC_AUTHORIZATION_FAILED');
    await admin.deleteScramUser('ada');
    await admin.deleteScramUser('ada');
    await until(() => expect(readAs(second, mine)).rejects.toThrow('authentication failed'));
  });
});

test('TLS trusts the given authority, and no other', async () => {
  const request =
    'req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=weir -addext subjectAltName=IP:127.0.0.1';
  const pem = execFileSync('openssl', request.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const [host, port] = connection.brokers[0].split(':');
  const proxy = createServer({ key: pem, cert: pem }, (socket) =>
    pipeline(socket, connect(Number(port), host), socket, () => {}),
  );
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => proxy.close());
  const secure = { brokers: [`127.0.0.1:${proxy.address().port}`], securityProtocol: 'SASL_SSL' };
  const topic = await newTopic();
  const caPem = pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'));
  expect(await newClient(undefined, { ...secure, caPem }).admin.listTopics()).toContain(topic);
  await expect(newClient(undefined, secure).admin.listTopics()).rejects.toThrow(/self.signed/);
});
