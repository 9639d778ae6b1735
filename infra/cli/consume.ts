import { type Command, InvalidArgumentError } from 'commander';
import { addAccessOptions } from '../client/access-options.ts';
import type { ConsumeOptions } from '../client/print-matches.ts';

const HELP = `
With no credentials, it reads as the local stack's demo subscriber. Prefer the variables for
secrets: other users of the machine can see a command line.

Example:
  weir consume lake-arrivals --from-beginning --count 5`;

export function register(program: Command): void {
  const command = program
    .command('consume')
    .description("print a subscription's matches as JSON Lines")
    .argument('<subscription>', 'its id')
    .option('--from-beginning', 'start at the oldest match in the topic, instead of the next')
    .option('--count <count>', 'stop after this many', parseCount);
  addAccessOptions(command, 'gateway', 'subscriber', 'kafka')
    .addHelpText('after', HELP)
    .action(async (id: string, options: ConsumeOptions) => {
      const { printMatches } = await import('../client/print-matches.ts');
      await printMatches(id, options);
    });
}

function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 up.');
}
