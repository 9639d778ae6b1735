import { expect, test } from 'vitest';
import { encodeConfigRecord } from '../shared/config/config-record.ts';
import { ConfigFeed } from './config-feed.ts';

const deletion = (number) => ({
  type: 'change',
  change: { number, kind: 'subscriber', key: 'shop', value: null },
});

test.each([
  ['a later change', deletion(3)],
  ['a horizon', { type: 'horizon', number: 2 }],
])('stops when %s shows that one was compacted away unread', async (_, next) => {
  const views = [deletion(1), next]
    .map(encodeConfigRecord)
    .map(({ key, value }) => ({ key: () => key, value: () => value }));
  const reader = {
    read: async () => ({ forEach: (visit) => views.forEach(visit), nextOffset: 2 }),
    close() {},
  };
  const feed = new ConfigFeed({ kafka: { openReader: () => reader } });
  await expect(feed.follow(new AbortController().signal)).rejects.toThrow('change 2 was compacted away');
});
