import { constants, getPriority, setPriority } from 'node:os';
import type { Command } from 'commander';
import type { z } from 'zod';
import { InputError } from '../../shared/input-error.ts';
import type { RoleContext } from '../../shared/runtime/role.ts';
import type * as Settings from '../../shared/settings.ts';
import { stopSignal } from '../stack/stop-signal.ts';

interface Role<S extends Settings.CommonSettings> {
  name: string;
  description: string;
  isBackground?: boolean;
  schema(all: typeof Settings): z.ZodType<S>;
  run(settings: S, context: RoleContext): Promise<void>;
}

export function register(program: Command): void {
  registerRole(program, {
    name: 'gateway',
    description: 'serve the REST API, and relay its changes to the matchers',
    schema: (all) => all.gatewaySettings,
    async run(settings, context) {
      const { directUrlOf } = await import('../../shared/database/database.ts');
      const { migrate } = await import('../migrations/migrate.ts');
      const { runGateway } = await import('../../gateway/run.ts');
      await migrate(directUrlOf(settings));
      await runGateway(settings, context);
    },
  });
  registerRole(program, {
    name: 'matcher',
    description: 'read the sources, match events and deliver the matches',
    schema: (all) => all.matcherSettings,
    async run(settings, context) {
      const { runMatcher } = await import('../../matcher/run.ts');
      await runMatcher(settings, context);
    },
  });
  registerRole(program, {
    name: 'tag-loader',
    description: 'turn uploaded tables into files for the matchers',
    isBackground: true,
    schema: (all) => all.tagLoaderSettings,
    async run(settings, context) {
      const { runTagLoader } = await import('../../tag-loader/run.ts');
      await runTagLoader(settings, context);
    },
  });
  registerRole(program, {
    name: 'archiver',
    description: 'keep events and matches as Parquet, and explain, backtest and reconcile from them',
    isBackground: true,
    schema: (all) => all.archiverSettings,
    async run(settings, context) {
      const { runArchiver } = await import('../../archiver/run.ts');
      await runArchiver(settings, context);
    },
  });
}

function registerRole<S extends Settings.CommonSettings>(program: Command, role: Role<S>): void {
  program
    .command(role.name)
    .description(role.description)
    .addHelpText(
      'after',
      `
Runs against your own servers, configured by WEIR_* variables, and names any that are missing.

Example:
  set -a; . ./weir.env; weir ${role.name}`,
    )
    .action(() => runRole(role));
}

async function runRole<S extends Settings.CommonSettings>(role: Role<S>): Promise<never> {
  const signal = stopSignal();
  // On a machine that they share with matchers, those come first.
  if (role.isBackground) setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
  const all = await import('../../shared/settings.ts');
  const settings = all.readSettings(role.schema(all), process.env);
  const { setSealingKeys } = await import('../../shared/sealing/seal.ts');
  setSealingKeys(settings);
  const { destination } = await import('pino');
  const { createLog } = await import('./log.ts');
  const log = createLog(role.name, settings.WEIR_LOG_LEVEL, destination({ dest: 2, sync: true }));
  let isReady = false;
  let faultOf = (): string | undefined => undefined;
  const whyNotReady = (): string | undefined =>
    signal.aborted ? 'it is stopping' : (faultOf() ?? (isReady ? undefined : 'it is starting'));
  const ready = (): void => {
    isReady = true;
    log.info('ready');
    if (process.connected) process.send?.('ready');
  };
  // Exits outright: a connection left open must not keep a finished role looking alive.
  try {
    const { serveMetrics } = await import('./metrics-server.ts');
    await serveMetrics(role.name, settings, whyNotReady);
    await role.run(settings, { signal, log, ready, unreadyWhile: (causeOf) => (faultOf = causeOf) });
  } catch (error) {
    if (signal.aborted && error === signal.reason) process.exit(0);
    if (error instanceof InputError) console.error(error.message);
    else log.fatal({ err: error }, 'failed');
    process.exit(1);
  }
  process.exit(0);
}
