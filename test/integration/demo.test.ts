import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ApiClient } from '../../infra/client/api-client.ts';
import { inventPeople } from '../../infra/demo/city.ts';
import { readDemoFile, updateDemoFile } from '../../infra/demo/demo-file.ts';
import { installCity } from '../../infra/demo/install.ts';
import { choosePorts } from '../../infra/stack/ports.ts';
import { readStackFile } from '../../infra/stack/stack-file.ts';
import { eventually } from '../support/eventually.ts';
import { buildWeir, WEIR_MAIN } from '../support/stack.ts';

const MATCH_LINE = /^(\d\d:\d\d:\d\d)Z {2}[a-z-]+ +[0-9a-f]{8} {2}\w+=/gm;
const scratch = mkdtempSync(join(tmpdir(), 'weir-demo-'));
// A name that a shell must quote.
const directory = join(scratch, "ann's city");
let up;
let closed;
let output = '';
let admin;

const shownTimes = () => [...output.matchAll(MATCH_LINE)].map(([, time]) => time);
const install = () =>
  installCity({ admin, directory, people: inventPeople(), signal: AbortSignal.timeout(60_000) });
const jobCount = async () => (await admin.call('GET', '/v1/jobs')).items.length;

beforeAll(async () => {
  await buildWeir();
  const port = String((await choosePorts(['gateway'], {})).gateway);
  const args = [WEIR_MAIN, 'up', '--dir', directory, '--port', port, '--matchers', '1', '--shards', '4'];
  up = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  closed = once(up, 'close');
  for (const stream of [up.stdout, up.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  await eventually(
    () => expect(up.exitCode !== null || output.includes('Weir is ready')).toBe(true),
    800_000,
  );
  expect(output).toContain('Weir is ready');
  const stack = readStackFile(directory);
  admin = new ApiClient(stack.gatewayUrl, stack.admin);
});

afterAll(async () => {
  up?.kill('SIGINT');
  await closed;
  rmSync(scratch, { recursive: true, force: true });
});

it('prints matches, and keeps its secrets off the screen and from other users', async () => {
  await eventually(() => expect(shownTimes().length, output).toBeGreaterThanOrEqual(3));
  const { account } = readDemoFile(directory);
  expect(account.clientId).toBe('subscriber.demo');
  expect(output).not.toMatch(new RegExp(`${account.clientSecret}|${account.kafkaPassword}`));
  for (const name of ['demo.json', 'demo.env'])
    expect(statSync(join(directory, name)).mode & 0o777).toBe(0o600);
});

it('prints lines that subscribe and consume when pasted in another terminal', async () => {
  const [, pasted] = /another terminal:\n\n(.*?\n)\n/s.exec(output);
  expect(readFileSync(join(directory, 'try-it.sh'), 'utf8')).toBe(pasted);
  const env = { ...process.env, WEIR_CLIENT_ID: 'subscriber.other', WEIR_CLIENT_SECRET: 'left over' };
  const { stdout } = await promisify(execFile)('sh', ['-ec', pasted], {
    cwd: scratch,
    env,
    timeout: 120_000,
  });
  const [answer, ...matches] = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(answer.id).toBe('my-first');
  expect(matches).toHaveLength(5);
  for (const { data } of matches) {
    expect(data).toMatchObject({ subscription: 'my-first', fence: 'centre' });
    expect(data.tags.age).toBeGreaterThanOrEqual(60);
    expect(data.event).not.toHaveProperty('imsi');
  }
});

it("reads with a Kafka password that is given, not with the demo's", async () => {
  const args = [
    WEIR_MAIN,
    'consume',
    'my-first',
    '--dir',
    directory,
    '--count',
    '1',
    '--kafka-password',
    'wrong',
  ];
  await expect(promisify(execFile)(process.execPath, args)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/password|credentials/i),
  });
});

it('goes on after Kafka and the gateway are killed', async () => {
  const { kafka, gateway } = readStackFile(directory).pids;
  for (const pid of [...kafka, ...gateway]) process.kill(pid, 'SIGKILL');
  // Later than anything that can have been produced before.
  const afterMs = Date.now() + 2000;
  const sinceMidnightMs = (time) => Date.parse(`1970-01-01T${time}Z`);
  const isLater = (time) => (sinceMidnightMs(time) - (afterMs % 864e5) + 864e5) % 864e5 < 36e5;
  await eventually(() => expect(shownTimes().some(isLater), output).toBe(true));
  await eventually(() => admin.call('GET', '/v1/sources'));
  expect(output).not.toContain('The simulated city stopped');
});

it('undoes nothing and loads nothing when it is installed again', async () => {
  const { account } = readDemoFile(directory);
  const demo = new ApiClient(admin.url, account);
  await demo.call('DELETE', '/v1/subscriptions/lake-departures');
  await demo.call('PATCH', '/v1/subscriptions/lake-lingerers', { params: { seconds: 7 } });
  await admin.call('DELETE', '/v1/scenarios/port-out');
  await admin.call('PUT', '/v1/scenarios/payment', { source: 'payments', kind: 'event' });

  expect(await install()).toEqual(account);
  expect(await demo.find('/v1/subscriptions/lake-departures')).toBeUndefined();
  expect((await demo.find('/v1/subscriptions/lake-lingerers')).params.seconds).toBe(7);
  expect(await admin.find('/v1/scenarios/port-out')).toBeUndefined();
  expect(await jobCount()).toBe(2);
});

it('recovers from a stop that came before any stage, or the new secrets, were recorded', async () => {
  updateDemoFile(directory, { done: [], account: undefined });
  const account = await install();
  expect(account.clientId).toBe('subscriber.demo-2');
  expect((await admin.call('GET', '/v1/subscribers')).items.map(({ id }) => id)).toEqual(['demo', 'demo-2']);
  expect((await new ApiClient(admin.url, account).call('GET', '/v1/subscriptions')).items).toHaveLength(6);
  expect(await admin.find('/v1/scenarios/port-out')).toBeDefined();
  expect(await admin.find('/v1/scenarios/payment')).not.toHaveProperty('where');
  expect(await jobCount()).toBe(2);
});

it('stops cleanly', async () => {
  up.kill('SIGINT');
  expect(await closed).toEqual([0, null]);
  expect(output).not.toContain('The simulated city stopped');
});
