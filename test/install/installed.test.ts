/** Weir as a user gets it, in an empty folder. WEIR_TEST_NODES lists other Node.js executables to try, as PATH does. */
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { EXAMPLES, filesOf, outlined } from '../support/examples.ts';
import { connect } from '../support/live.ts';
import { expectLiveExample } from '../support/live-example.ts';
import { startStack } from '../support/stack.ts';

const ROOT = join(import.meta.dirname, '../..');
const NODES = [process.execPath, ...(process.env.WEIR_TEST_NODES?.split(delimiter) ?? [])];
const scratch = mkdtempSync(join(tmpdir(), 'weir-installed-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const SPECS = {
  async tarball() {
    const { stdout } = await execa('npm', ['pack', '--silent', '--pack-destination', scratch], { cwd: ROOT });
    return join(scratch, stdout.split('\n').at(-1));
  },
  'git URL': async () => `git+file://${ROOT}`,
};

describe.each(Object.keys(SPECS))('installed from a %s', (way) => {
  const cwd = join(scratch, way);
  const weir = join(cwd, 'node_modules/.bin/weir');

  test('every command has help with an example, and a mistake gets no stack trace', async () => {
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'package.json'), '{}');
    await execa('npm', ['install', '--no-audit', '--no-fund', await SPECS[way]()], { cwd });
    expect(existsSync(join(cwd, 'node_modules/typescript'))).toBe(false);
    const commandsIn = (help) =>
      [...(help.split('Commands:')[1] ?? '').matchAll(/^ {2}(?!help)([a-z-]+)/gm)].map(([, name]) => name);
    const pending = [[]];
    for (const command of pending) {
      const { stdout } = await execa(weir, [...command, '--help'], { cwd });
      pending.push(...commandsIn(stdout).map((name) => [...command, name]));
      if (commandsIn(stdout).length > 0) continue;
      expect(stdout, command.join(' ')).toMatch(/Examples?:/);
      if (command[0] === 'up') continue;
      // Every other command needs an argument or a setting.
      const mistake = command[0] === 'filter' ? [...command, 'missing.jsonl'] : command;
      const failed = await execa(weir, mistake, { cwd, reject: false, input: '' });
      expect([command, failed.exitCode, failed.stderr]).toEqual([
        command,
        1,
        expect.not.stringMatching(/\n +at |^$/),
      ]);
    }
    expect(pending.length).toBeGreaterThan(12);
  });

  test.each(way === 'tarball' ? NODES : NODES.slice(0, 1))(
    'replay and up run the main job on %s',
    async (node) => {
      const env = { PATH: dirname(node) + delimiter + process.env.PATH };
      const files = filesOf('lake', join(cwd, 'node_modules/weir/examples'));
      const tables = ['--cells', files.cells, '--tags', files.tags, '--tag-key', 'msisdn'];
      const { stdout } = await execa(weir, ['replay', files.plan, '--events', files.events, ...tables], {
        cwd,
        env,
      });
      expect(outlined(stdout.split('\n').map((line) => JSON.parse(line)))).toEqual(EXAMPLES.lake);

      const stack = await startStack({ command: [node, weir], matchers: 1, shards: 2 });
      onTestFinished(() => stack.stop());
      const live = await connect(stack);
      onTestFinished(live.close);
      await expectLiveExample(live, stack, 'lake', files, async (args, own) => {
        const { exitCode, stderr } = await execa(weir, args, { cwd, env: { ...env, ...own }, reject: false });
        return { code: exitCode, stderr };
      });
      const explained = await execa(
        weir,
        ['explain', 'boat-offer', '99910000001', '--subscriber', 'lake', '--dir', stack.directory],
        { env },
      );
      expect(explained.stdout).toContain('delivered');
      const page = await (await fetch(`${stack.info().gatewayUrl}/console/`)).text();
      const script = await fetch(new URL(/src="([^"]+\.js)"/.exec(page)[1], stack.info().gatewayUrl));
      expect([script.status, script.headers.get('content-type')]).toEqual([
        200,
        expect.stringContaining('javascript'),
      ]);
      expect(stack.output()).not.toMatch(/Warning|died/);
    },
  );
});
