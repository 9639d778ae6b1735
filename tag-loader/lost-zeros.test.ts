import { expect, it } from 'vitest';
import { openStore } from '../shared/storage/open-store.ts';
import { tableFiles } from '../test/support/table-files.ts';
import { buildTagSet } from './build-tag-set.ts';
import { lostZerosBetween } from './lost-zeros.ts';

const { folder, saved } = tableFiles();
const store = openStore(folder);
let versions = 0;

async function version(ids) {
  const table = saved(`id,a\n${ids.map((id) => `${id},x\n`).join('')}`);
  return (await buildTagSet(table, { key: 'id', firstShardCount: 4, store, directory: `v${versions++}` }))
    .directory;
}

it.each([
  [['0571', '12', 'ab'], ['571', '12', 'ab'], [expect.stringContaining('"0571" would become "571"')]],
  [['+4930'], ['4930'], [expect.stringContaining('"+4930" would become "4930"')]],
  [['0571', '571'], ['571'], []],
  [['0571'], ['0571', '571'], []],
  [['0571'], ['0572'], []],
])('from %j to %j, it finds %j', async (before, after, losses) => {
  expect(
    await lostZerosBetween({ store, firstShardCount: 4 }, await version(before), await version(after)),
  ).toEqual(losses);
});
