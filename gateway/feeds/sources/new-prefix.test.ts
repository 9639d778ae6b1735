import { expect, test } from 'vitest';
import { firstLayout } from '../../../shared/layout.ts';
import { dropsOfNewPrefix } from './new-prefix.ts';

test('a table that cannot be read is named, so that the edit can be forced', async () => {
  const table = { name: 'the tag set "crm"', directory: 'gone' };
  const db = { query: async (sql) => [sql.includes('FROM cluster') ? firstLayout(1) : table] };
  const store = { size: () => Promise.reject(new Error('no such file')) };
  expect(await dropsOfNewPrefix(db, { countryCode: '86', nationalLength: 11 }, store)).toEqual([
    'any numbers that the tag set "crm" has with a prefix (it could not be read)',
  ]);
});
