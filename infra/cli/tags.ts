import { type Command, Option } from 'commander';
import { tableOptions } from '../../gateway/feeds/tag-sets/load-options.ts';
import { LOAD_MODES } from '../../shared/jobs/job.ts';
import { type AccessOptions, addAccessOptions } from '../client/access-options.ts';
import type { LoadOptions } from '../client/load-tags.ts';
import { TableFlags } from './table-flags.ts';

const HELP = `
It exits with 0 once the tags are in force on every shard, and with 1 if nothing changed.
Ctrl-C after the upload leaves the job running.

Examples:
  weir tags load crm customers.csv --key msisdn
  weir tags load crm export/2026-05-01/ --key msisdn --list interests --separator '|'
  weir tags load crm changes.csv --key msisdn --mode update`;

const FLAGS = new TableFlags(tableOptions);

export function register(program: Command): void {
  const tags = program.command('tags').description('load and roll back tag sets');
  const load = tags
    .command('load')
    .description('load a table of tags, and wait until it is in force')
    .argument('<set>', "the tag set's id")
    .argument('<table>', 'CSV, TSV, JSON Lines, xlsx or Parquet, or a folder of such parts')
    .addOption(
      new Option('--mode <mode>', 'what to do with the table').choices(LOAD_MODES).default('replace'),
    )
    .option('--force', 'go on although much would be lost, as if the file were cut short');
  FLAGS.addTo(load, 'Reading the table:');
  addAccessOptions(load, 'gateway', 'admin')
    .addHelpText('after', HELP)
    .action(async (set: string, table: string, options: LoadOptions) => {
      FLAGS.parse(options);
      const { loadTags } = await import('../client/load-tags.ts');
      await loadTags(set, table, options);
    });

  const rollback = tags
    .command('rollback')
    .description("put a tag set's previous version back in force")
    .argument('<set>', "the tag set's id")
    .addHelpText('after', '\nExample:\n  weir tags rollback crm');
  addAccessOptions(rollback, 'gateway', 'admin').action(async (set: string, options: AccessOptions) => {
    const { rollBackTags } = await import('../client/load-tags.ts');
    await rollBackTags(set, options);
  });
}
