import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sweepStorage } from '../../../gateway/sync/jobs/sweep-storage.ts';
import { lastChangeNumber } from '../../../shared/database/change-config.ts';
import {
  db,
  keysIn,
  published,
  servers,
  settled,
  startLoader,
  stopLoaders,
  store,
  tagIn,
  uploadValue,
} from './setup.ts';

test('the version before the previous one stays until every shard has checkpointed past it', async () => {
  startLoader();
  await settled(await uploadValue('swept', 1));
  await settled(await uploadValue('swept', 2));
  await settled(await uploadValue('swept', 3));
  await stopLoaders();
  const change = await lastChangeNumber(db);
  const [old, previous, current] = await published('tag-set', 'swept');
  const waiting = await uploadValue('swept', 4);
  await store.put('uploads/orphan', Buffer.from('x'));
  for (const key of await keysIn('uploads')) utimesSync(join(servers.env.WEIR_STORAGE, key), 0, 0);
  await store.put('uploads/arriving', Buffer.from('x'));
  await db.query("UPDATE stored_versions SET retired_at = retired_at - interval '1 hour'");

  await sweepStorage(db, store, change - 1);
  expect(await tagIn(old, '1', 'swept')).toBe(1);
  await sweepStorage(db, store, change);
  expect(await keysIn(old.directory)).toEqual([]);
  expect(await tagIn(previous, '1', 'swept')).toBe(2);
  expect(await tagIn(current, '1', 'swept')).toBe(3);
  expect((await keysIn('uploads')).sort()).toEqual(['uploads/arriving', `uploads/${waiting}`].sort());
});
