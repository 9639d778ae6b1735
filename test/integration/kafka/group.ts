import { describe, expect, test, vi } from 'vitest';
import { follow } from '../../../shared/kafka/follow.ts';
import { retry } from '../../../shared/runtime/retry.ts';
import {
  appender,
  cleanUps,
  kafka,
  log,
  newClient,
  newTopic,
  range,
  records,
  servers,
  signal,
  until,
  valuesIn,
} from './setup.ts';

describe('group', () => {
  function join(groupId, { tap = undefined, resources = { shards: 6 }, onRevoked = async () => {} } = {}) {
    const held = new Set();
    const revoked = [];
    const member = newClient(tap).joinGroup({
      groupId,
      sessionTimeoutMs: 3000,
      resources: () => resources,
      onAssigned: ({ resource, partition }) => held.add(`${resource} ${partition}`),
      async onRevoked({ resource, partition }, how) {
        revoked.push(how);
        await onRevoked();
        held.delete(`${resource} ${partition}`);
      },
    });
    return { member, held, revoked };
  }
  const unitOf = (name) => ({ resource: name.split(' ')[0], partition: Number(name.split(' ')[1]) });
  const untilHolding = (members, counts) =>
    until(() => expect(members.map(({ held }) => held.size)).toEqual(counts));

  test('only the units that move are revoked, and they move only once let go', async () => {
    let letGo = () => {};
    const released = new Promise((resolve) => {
      letGo = resolve;
    });
    cleanUps.push(letGo);
    const a = join('handover', { onRevoked: () => released });
    await untilHolding([a], [6]);
    const resources = { shards: 6 };
    const b = join('handover', { resources });
    await until(() => expect(a.revoked).toHaveLength(3));

    // A slow handover holds up no other change.
    resources.source = 2;
    b.member.rejoin();
    await untilHolding([a, b], [6, 2]);
    expect([...b.held]).toEqual(['source 0', 'source 1']);
    expect(await Promise.all([...a.held].map((name) => a.member.confirm(unitOf(name))))).not.toContain(false);

    letGo();
    await untilHolding([a, b], [3, 5]);
    expect(new Set([...a.held, ...b.held]).size).toBe(8);
    expect([a.revoked, b.revoked]).toEqual([['handover', 'handover', 'handover'], []]);
    expect(await a.member.confirm(unitOf([...b.held].at(-1)))).toBe(false);

    await b.member.leave();
    expect(b.revoked).toEqual(range(5).map(() => 'handover'));
    await untilHolding([a, b], [6, 0]);
    expect(a.revoked).toHaveLength(3);
  });

  test('a member that falls silent is replaced, learns that it has lost, and joins again', async () => {
    let cutOff = false;
    const a = join('silent', { tap: () => (cutOff ? Promise.reject(new Error('cut off')) : undefined) });
    const b = join('silent');
    await untilHolding([a, b], [3, 3]);
    const unit = unitOf([...a.held][0]);
    a.revoked.length = 0;
    cutOff = true;
    await expect(a.member.confirm(unit)).rejects.toThrow('cut off');
    await untilHolding([a, b], [3, 6]);
    cutOff = false;
    expect(await a.member.confirm(unit)).toBe(false);
    await until(() => expect(a.revoked).toEqual(['lost', 'lost', 'lost']));
    await untilHolding([a, b], [3, 3]);
  });

  test('a member that cannot reach the coordinator for many sessions gives up its units', async () => {
    let cutOff = false;
    const a = join('alone', { tap: () => (cutOff ? Promise.reject(new Error('cut off')) : undefined) });
    await untilHolding([a], [6]);
    cutOff = true;
    await expect(a.member.confirm(unitOf('shards 0'))).rejects.toThrow('cut off');
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 60_000);
    await untilHolding([a], [0]).finally(() => clock.mockRestore());
    expect(a.revoked).toEqual(range(6).map(() => 'lost'));
    cutOff = false;
    await untilHolding([a], [6]);
  });

  test('after the broker is killed, everything works again and nothing acknowledged is lost', async () => {
    const topic = await newTopic();
    const a = join('restart');
    const stop = new AbortController();
    const seen = [];
    const options = { topic, partition: 0, offset: 0, signal: stop.signal, log };
    const following = follow(newClient().openReader(), options, (fetched) => {
      seen.push(...valuesIn(fetched));
    });
    await appender.append(topic, 0, records('before'));
    await untilHolding([a], [6]);

    await servers.restart('kafka');
    const eventually = (attempt) => retry({ what: 'recover', signal, log }, attempt);
    await eventually(() => appender.append(topic, 0, records('after')));
    const writer = await eventually(() => kafka.openFencedWriter('restart', topic, 0));
    await writer.commit(records('fenced'));
    await until(() => expect(seen).toEqual(['before', 'after', 'fenced']));
    await until(async () => expect(await a.member.confirm(unitOf('shards 0'))).toBe(true));
    stop.abort();
    await following;
  });
});
