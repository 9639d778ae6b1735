import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { sleep } from '../../shared/runtime/retry.ts';
import type { StackFile } from '../stack/stack-file.ts';
import { stopSignal } from '../stack/stop-signal.ts';

const DEMO_STOP_TIMEOUT_MS = 5000;

interface UpOptions {
  dir: string;
  empty?: boolean;
  matchers: number;
  equalPriority?: boolean;
  shards?: number;
  port?: number;
}

export function register(program: Command): void {
  program
    .command('up')
    .description('run all of Weir on this machine, with Kafka, PostgreSQL and Redis, until Ctrl-C')
    .option('--dir <directory>', 'where its data and logs are kept', '.weir')
    .option('--empty', 'without the catalogue and the simulated city')
    // Two, so that shards have somewhere to move when one dies.
    .option('--matchers <count>', 'matcher processes', wholeNumber(64), 2)
    .option('--equal-priority', 'on a busy machine: the archiver and the tag loader do not give way')
    .addOption(
      new Option('--shards <count>', "shards at the directory's first start (default: 8)")
        .env('WEIR_SHARDS')
        .argParser(wholeNumber(4096)),
    )
    .addOption(
      new Option('--port <port>', "the gateway's port (default: the last one, or 8080, or any that is free)")
        .env('WEIR_PORT')
        .argParser(wholeNumber(65_535)),
    )
    .addHelpText('after', '\nExample:\n  weir up --empty --dir /tmp/trial --matchers 3')
    .action(up);
}

function wholeNumber(max: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 1 to ${max}.`);
  };
}

async function up({ dir, empty, matchers, equalPriority, shards, port }: UpOptions): Promise<void> {
  const signal = stopSignal();
  const stopped = once(signal, 'abort');
  const directory = resolve(dir);
  const report = (line: string): void => console.error(line);
  const { startStack } = await import('../stack/stack.ts');

  const request = { directory, matchers, hasEqualPriority: equalPriority, shards, port };
  const stack = await startStack({ ...request, signal, report }).catch((error) => {
    if (signal.aborted) process.exit(0);
    throw error;
  });
  const { ApiClient } = await import('../client/api-client.ts');
  const { gatewayUrl, admin } = stack.describe();
  const adminLink = await new ApiClient(gatewayUrl, admin).signInLink().catch(() => `${gatewayUrl}/console/`);
  console.log(banner(stack.describe(), directory, adminLink));
  const demo = empty ? undefined : runCity(stack.describe(), directory, signal);

  await stopped;
  report('Stopping ...');
  await Promise.race([demo, sleep(DEMO_STOP_TIMEOUT_MS)]);
  await stack.stop();
  process.exit(0);
}

/** The stack is useful without the city, so it outlives the city's failure. */
async function runCity(stack: StackFile, directory: string, signal: AbortSignal): Promise<void> {
  try {
    const { runDemo } = await import('../demo/run.ts');
    await runDemo({ stack, directory, signal });
  } catch (error) {
    if (!signal.aborted) console.error(`The simulated city stopped, but Weir is still running. ${error}`);
  }
}

function banner(stack: StackFile, directory: string, adminLink: string): string {
  return `
Weir is ready. Ctrl-C stops it.
  As admin     ${adminLink}
  API          ${stack.gatewayUrl}
  OpenAPI      ${stack.gatewayUrl}/openapi.json
  Kafka        ${stack.kafka['bootstrap.servers']}
  Credentials  ${join(directory, 'stack.json')}
  Logs         ${join(directory, 'logs')}
`;
}
