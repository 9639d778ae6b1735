import { expect, test } from 'vitest';
import { Checkpointer } from './checkpointer.ts';
import { Pieces } from './pieces.ts';

test('the interval stretches with the size of the last checkpoint, at most threefold', async () => {
  const head = { lineage: 'one', logOffset: 0, configNumber: 0 };
  let state;
  const checkpointer = new Checkpointer(
    {
      worker: { kafka: { admin: { groupOffsets: async () => new Map(), trim: async () => {} } } },
      shard: { index: 0, shardCount: 1, firstShardCount: 1 },
      writer: { commit: async () => ({ nextOffset: 1 }) },
      copy: { write: async () => {} },
      outbox: { seal() {}, settle() {}, hold: () => () => {} },
      pieces: new Pieces(),
      capture(put) {
        put('state', state);
        return head;
      },
    },
    head,
  );
  for (const [mebibytes, stretch] of [
    [4, 1],
    [16, 2],
    [40, 3],
    [1, 1],
  ]) {
    state = Buffer.alloc(mebibytes * 2 ** 20);
    await checkpointer.checkpoint(new AbortController().signal);
    expect(checkpointer.stretch).toBeCloseTo(stretch);
  }
});
