import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, finished, phone, secrets, stack, weir } from './setup.ts';

test('no log holds a secret or a subject', async () => {
  await weir.produce('hidden', 0, [`{"id":"${phone(500)}","ts":"never"}`]);
  await eventually(async () =>
    expect((await ok(admin.get('/v1/sources/hidden/dead-letters'))).items).toHaveLength(1),
  );
  expect(
    (await finished(admin.put('/v1/tag-sets/bad?key=id', `id,a\n${phone(501)},1\n${phone(501)},2`))).status,
  ).toBe('failed');
  const {
    WEIR_KAFKA_PASSWORD,
    WEIR_SEALING_KEY,
    WEIR_TOKEN_SECRET,
    WEIR_ADMIN_CLIENT_SECRET,
    WEIR_POSTGRES_URL,
    WEIR_REDIS_URL,
  } = stack.env;
  secrets.push(
    WEIR_KAFKA_PASSWORD,
    WEIR_SEALING_KEY,
    WEIR_TOKEN_SECRET,
    WEIR_ADMIN_CLIENT_SECRET,
    ...[WEIR_POSTGRES_URL, WEIR_REDIS_URL].map((url) => new URL(url).password),
  );
  const folder = join(stack.directory, 'logs');
  const logs = readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('\n');
  expect(logs).toContain('refused a table');
  expect(secrets.filter((secret) => logs.includes(secret))).toEqual([]);
  expect(logs).not.toMatch(/\b13900000\d{3}\b/);
});
