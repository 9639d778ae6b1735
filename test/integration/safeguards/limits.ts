import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { admin, finished, phones, stack, weir } from './setup.ts';

test('input past each limit is refused quickly, and no process runs out of memory', async () => {
  const { pids } = stack.info();
  const shop = await weir.subscriber('greedy');
  const nested = (depth) => (depth === 0 ? ['x'] : { a: nested(depth - 1) });
  const ring = Array.from({ length: 500_002 }, (_, index) => [index % 100, index % 80]);
  const subscription = (more) => shop.post('/v1/subscriptions', { id: 's', scenario: 'hidden', ...more });
  const refusals = [
    [() => subscription({ description: 'x'.repeat(2 ** 20) }), 413, 'over the limit'],
    [
      () => shop.put('/v1/fences/f', { geometry: { type: 'Polygon', coordinates: [ring] } }),
      422,
      '500000 vertices',
    ],
    [() => subscription({ filter: nested(90) }), 422, 'at most'],
    [
      () => subscription({ filter: { event: { n: Array.from({ length: 140_000 }, (_, index) => index) } } }),
      422,
      'at most',
    ],
    [
      () =>
        shop.post('/v1/filter-tests', '['.repeat(500_000) + ']'.repeat(500_000), {
          'content-type': 'application/json',
        }),
      422,
      'nested over',
    ],
    [
      () =>
        shop.put('/v1/fences/f', `{"cells":[${'[],'.repeat(11e6)}[]]}`, {
          'content-type': 'application/json',
        }),
      422,
      'values',
    ],
    [() => subscription({ tags: Array.from({ length: 1001 }, (_, index) => `t${index}`) }), 422, '1000'],
    [() => admin.post('/v1/opt-outs', { subjects: phones(1000, 1001) }), 422, '1000'],
  ];
  for (const [call, status, cause] of refusals)
    expect((await call()).body).toMatchObject({ status, detail: expect.stringContaining(cause) });

  const blankLines = gzipSync(Buffer.alloc(2 ** 24, '\n'));
  const bomb = Buffer.concat([gzipSync('id\n1\n'), ...Array(64).fill(blankLines)]);
  expect((await finished(shop.put('/v1/audiences/bomb', bomb))).error).toContain('unpacks to over 500 times');
  expect((await finished(shop.put('/v1/audiences/long', 'x'.repeat(2 ** 22)))).error).toContain('1048576');
  expect(stack.info().pids).toEqual(pids);
});
