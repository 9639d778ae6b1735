import { expect, test } from 'vitest';
import { Pieces } from './pieces.ts';

const MIB = 2 ** 20;

test('a value of any size is stored in small records, read back whole, and leaves none behind', async () => {
  const stored = new Map();
  const put = (pieces, key, value) => {
    for (const [pieceKey, piece] of pieces.split(key, value)) {
      if (piece === null) stored.delete(pieceKey);
      else stored.set(pieceKey, piece);
    }
  };
  const large = Buffer.alloc(33 * MIB, 'seven..');
  const writer = new Pieces();
  put(writer, 'block/1', large);
  put(writer, 'block/10', Buffer.from('small'));
  expect(Math.max(...[...stored.values()].map(({ length }) => length))).toBe(4 * MIB);

  const restorer = new Pieces();
  const values = new Map();
  for await (const [key, value] of restorer.join([...stored].sort(([a], [b]) => (a < b ? -1 : 1))))
    values.set(key, value);
  expect([...values.keys()]).toEqual(['block/1', 'block/10']);
  expect(values.get('block/1').equals(large)).toBe(true);
  expect((await restorer.read({ get: async (key) => stored.get(key) }, 'block/1')).equals(large)).toBe(true);

  put(restorer, 'block/1', large.subarray(0, 5 * MIB));
  expect([...stored.keys()].sort()).toEqual(['block/1', 'block/1#0001', 'block/10']);
  put(restorer, 'block/1', null);
  expect([...stored.keys()]).toEqual(['block/10']);
});
