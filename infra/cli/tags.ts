import { type Command, Option } from 'commander';
import { LOAD_MODES } from '../../shared/jobs/job.ts';
import { type AccessOptions, addAccessOptions } from '../client/access-options.ts';
import type { LoadOptions } from '../client/load-tags.ts';

const HELP = `
It exits with 0 once the tags are in force on every shard, and with 1 if nothing changed.
Ctrl-C after the upload leaves the job running.

Examples:
  weir tags load crm customers.csv --key msisdn
  weir tags load crm export/2026-05-01/ --key msisdn --list interests --separator '|'
  weir tags load crm changes.csv --key msisdn --mode update`;

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function register(program: Command): void {
  const tags = program.command('tags').description('load and roll back tag sets');
  const load = tags
    .command('load')
    .description('load a table of tags, and wait until it is in force')
    .argument('<set>', "the tag set's id")
    .argument('<table>', 'CSV, TSV, JSON Lines, xlsx or Parquet, or a folder of such parts')
    .requiredOption('--key <column>', 'the column of subjects')
    .addOption(
      new Option('--mode <mode>', 'what to do with the table').choices(LOAD_MODES).default('replace'),
    )
    .option('--text <column>', 'a column that is text even if it holds only numbers (repeatable)', repeated)
    .option('--number <column>', 'a column that must hold only numbers (repeatable)', repeated)
    .option('--list <column>', 'a column of lists of texts (repeatable)', repeated)
    .option('--number-list <column>', 'a column of lists of numbers (repeatable)', repeated)
    .option('--separator <text>', "between a list's values")
    .option('--encoding <name>', 'of text that is not UTF-8, such as gb18030')
    .option('--delimiter <character>', 'if not a comma, tab, semicolon or bar')
    .option('--country-code <code>', 'to strip from subjects, or "none" (default: as the sources do)')
    .option('--national-length <digits>', 'of a number without its country code')
    .option('--force', 'let the set shrink by more than half');
  addAccessOptions(load, 'gateway', 'admin')
    .addHelpText('after', HELP)
    .action(async (set: string, table: string, options: LoadOptions) => {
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
