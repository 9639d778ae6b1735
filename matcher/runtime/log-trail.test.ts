import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeLogTrail, encodeLogTrail } from './log-trail.ts';

test("a log's trail is stored as its sample is, and a checkpoint may have none", () => {
  const stored = readFileSync(new URL('../../test/golden/log-trail/v1', import.meta.url));
  const read = { topicId: 'ab', trail: [[2, 4, 9]] };
  expect(decodeLogTrail(stored, 9)).toEqual(read);
  expect(decodeLogTrail(stored, 30).trail).toEqual([[2, 4, 30]]);
  expect(encodeLogTrail(read)).toEqual(stored);
  expect(decodeLogTrail(undefined, 9)).toEqual({ trail: [] });
  expect(() => decodeLogTrail(Buffer.from('{"v":2}'))).toThrow('has format version 2');
});
