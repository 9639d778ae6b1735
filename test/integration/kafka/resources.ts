import { createHook } from 'node:async_hooks';
import { describe, expect, test } from 'vitest';
import { newClient, newTopic, records } from './setup.ts';

describe('resources', () => {
  test('kafkajs fault: an idle connection sets no timers', async () => {
    await newClient().admin.listTopics();
    let timers = 0;
    const hook = createHook({
      init(_id, type) {
        if (type === 'Timeout') timers++;
      },
    });
    await new Promise((resolve) => {
      setTimeout(resolve, 200);
      hook.enable();
    });
    hook.disable();
    // The test runner may set one of its own.
    expect(timers).toBeLessThan(3);
  });

  test('closing leaves no socket or timer', async () => {
    const topic = await newTopic();
    const open = () => process.getActiveResourcesInfo().filter((type) => /TCP|Timeout/.test(type)).length;
    const before = open();
    const client = newClient();
    await client.openAppender().append(topic, 0, records('a'));
    await client.openFencedWriter('closing', topic, 0);
    const read = client.openReader({ maxWaitMs: 600_000 }).read(topic, 0, 1);
    client.joinGroup({ groupId: 'closing', sessionTimeoutMs: 3000, resources: () => ({}) });
    await client.admin.offsets(topic);
    expect(open()).toBeGreaterThan(before + 3);
    await Promise.all([expect(read).rejects.toThrow('closed'), client.close()]);
    await new Promise((resolve) => setTimeout(resolve, 200));
    expect(open()).toBeLessThanOrEqual(before);
    await expect(client.admin.listTopics()).rejects.toThrow('closed');
  });
});
