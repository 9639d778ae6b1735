import { expect, test } from 'vitest';
import { dropsOfNewPrefix } from './new-prefix.ts';

test('a table that cannot be read is named, so that the edit can be forced', async () => {
  const db = { query: async () => [{ name: 'the tag set "crm"', directory: 'gone' }] };
  const store = { size: () => Promise.reject(new Error('no such file')) };
  expect(
    await dropsOfNewPrefix(db, { countryCode: '86', nationalLength: 11 }, { store, shardCount: 1 }),
  ).toEqual(['any numbers that the tag set "crm" has with a prefix (it could not be read)']);
});
