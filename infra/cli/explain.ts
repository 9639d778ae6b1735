import type { Command } from 'commander';
import { addAccessOptions } from '../client/access-options.ts';
import type { ExplainOptions } from '../client/explain.ts';

const HELP = `
With --subscriber it asks as an admin. Without, it asks as a subscriber that has plain ids.
Ctrl-C cancels the question.

Examples:
  weir explain lake-lingerers 99910000001 --subscriber demo
  weir explain lake-lingerers 99910000001 --subscriber demo --at 2026-05-01T10:30:00+08:00`;

export function register(program: Command): void {
  const command = program
    .command('explain')
    .description('say why a subject did or did not match')
    .argument('<subscription>', 'its id')
    .argument('<subject>', 'such as a phone number')
    .option('--subscriber <id>', 'whose subscription it is')
    .option('--at <time>', 'a past event time within the archive, in ISO 8601')
    .option('--json', "print the API's answer");
  addAccessOptions(command, 'gateway', 'admin', 'subscriber')
    .addHelpText('after', HELP)
    .action(async (subscription: string, subject: string, options: ExplainOptions) => {
      const { printExplanation } = await import('../client/explain.ts');
      await printExplanation(subscription, subject, options);
    });
}
