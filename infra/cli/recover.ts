import { type Command, InvalidArgumentError } from 'commander';
import { InputError } from '../../shared/input-error.ts';

const HELP = `
Stop every role first, and give it the gateway's WEIR_* variables. Without --yes it only says what it would do.

Examples:
  weir recover                                                # PostgreSQL is an older copy
  weir recover --rebuild-from 2026-05-01T08:00:00Z --yes      # Kafka has lost Weir's topics`;

const UNDEFINED_TABLE_OR_COLUMN = ['42P01', '42703'];

interface RecoverOptions {
  rebuildFrom?: number;
  yes?: boolean;
}

export function register(program: Command): void {
  program
    .command('recover')
    .description('make Kafka agree with PostgreSQL, after either was lost or restored')
    .option(
      '--rebuild-from <time>',
      "make Weir's topics again, and read the sources from this time",
      parseTime,
    )
    .option('--yes', 'do it')
    .addHelpText('after', HELP)
    .action(recover);
}

function parseTime(text: string): number {
  if (/^\d{4}-.+T.+(Z|[+-]\d\d:\d\d)$/.test(text) && Date.parse(text) >= 0) return Date.parse(text);
  throw new InvalidArgumentError('Give a time with its zone, such as 2026-05-01T08:00:00Z.');
}

function explainOldSchema(error: Error & { code?: string }): never {
  if (!UNDEFINED_TABLE_OR_COLUMN.includes(error.code ?? '')) throw error;
  throw new InputError(
    `The database is empty, or an earlier version's (${error.message}), so no plan can be made yet.\n` +
      'Once it is restored, add --yes: that migrates it, and then prints each step that it takes.',
  );
}

async function recover({ rebuildFrom, yes }: RecoverOptions): Promise<void> {
  const { withServers } = await import('../client/servers.ts');
  const { planRecovery, refuseRunning } = await import('../../gateway/operations/recovery/recover.ts');
  const { resealDatabase } = await import('../../gateway/operations/reseal-database.ts');
  const { directUrlOf } = await import('../../shared/database/database.ts');
  const { migrate } = await import('../migrations/migrate.ts');
  const { openStorage } = await import('../../shared/storage/open-store.ts');
  const { scratchFolderOf } = await import('../../shared/storage/store.ts');
  await withServers(async (connections) => {
    const servers = { ...connections, store: await openStorage(connections.settings) };
    if (yes) {
      await refuseRunning(servers, rebuildFrom !== undefined);
      await migrate(directUrlOf(servers.settings));
      await resealDatabase(servers.db);
    }
    const { plan, missing, run } = await planRecovery(servers, rebuildFrom).catch(explainOldSchema);
    if (plan.length > 0) {
      console.log(plan.join('\n'));
      const erasures = yes ? await run() : [];
      if (erasures.length > 0 && missing.length === 0) {
        const { runJobsUntil } = await import('../../tag-loader/privacy/run-jobs-until.ts');
        await runJobsUntil({ ...servers, scratchFolder: scratchFolderOf(servers.settings) }, erasures);
      }
      console.log(yes ? '\nDone.' : '\nNothing was changed. Add --yes to do this.');
    }
    if (missing.length > 0) {
      throw new InputError(
        `Storage lacks ${missing.join(', ')}, and a shard that needs one cannot start.\n` +
          'See "Storage is lost" in docs/deployment.md.',
      );
    }
    if (plan.length === 0) console.log('Kafka, PostgreSQL and storage agree. There is nothing to do.');
    else if (yes) console.log('Start a gateway, and then the other roles.');
  });
}
