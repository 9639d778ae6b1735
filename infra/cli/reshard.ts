import { type Command, InvalidArgumentError } from 'commander';
import { type AccessOptions, addAccessOptions } from '../client/access-options.ts';

const HELP = `
Matching pauses while each shard is split, and nothing is lost. The count can never go down again.
It exits with 0 once the new shards are at work. Ctrl-C leaves the job running.

Example:
  weir reshard --shards 64`;

function parseCount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function register(program: Command): void {
  const reshard = program
    .command('reshard')
    .description('multiply the shard count by a power of two, while Weir runs')
    .requiredOption('--shards <count>', 'the new count', parseCount);
  addAccessOptions(reshard, 'gateway', 'admin')
    .addHelpText('after', HELP)
    .action(async (options: AccessOptions & { shards: number }) => {
      const { reshard } = await import('../client/reshard.ts');
      await reshard(options.shards, options);
    });
}
