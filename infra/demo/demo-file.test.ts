import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { readDemoFile, updateDemoFile } from './demo-file.ts';

it('reads version 1', () => {
  expect(readDemoFile(join(import.meta.dirname, '../../test/golden/demo'))).toMatchObject({
    done: ['catalogue', 'cells', 'tags', 'subscriptions'],
    account: { clientId: 'subscriber.demo', clientSecret: 'secret', kafkaPassword: 'password' },
  });
});

it('refuses a newer version', () => {
  const directory = mkdtempSync(join(tmpdir(), 'weir-demo-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  updateDemoFile(directory, { version: 2 });
  expect(() => readDemoFile(directory)).toThrow('A newer version of Weir');
});
