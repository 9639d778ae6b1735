import { expect } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';

/** Resolves at the split. The functions that it gives wait for what follows, and outlast a gateway's death. */
export async function beginResharding({ admin }, shards) {
  const untilShown = (path, state) =>
    eventually(async () => expect(await ok(admin.get(path))).toEqual(state));
  const { job } = await ok(admin.put('/v1/cluster', { shards }));
  await untilShown('/v1/cluster', expect.objectContaining({ shards }));
  return {
    untilSucceeded: () => untilShown(`/v1/jobs/${job}`, expect.objectContaining({ status: 'succeeded' })),
    untilEarlierShardsEnd: () => untilShown('/v1/cluster', { shards }),
  };
}
