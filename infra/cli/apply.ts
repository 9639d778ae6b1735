import type { Command } from 'commander';
import { addAccessOptions } from '../client/access-options.ts';
import type { ApplyOptions } from '../plans/apply-files.ts';

const HELP = `
Each part of a plan is installed by its owner, and only the owners that the plan needs are asked for:

  part                    owner         credentials                        on the local stack
  sources, scenarios      the admin     WEIR_ADMIN_CLIENT_SECRET           its admin
  fences, subscriptions   a subscriber  WEIR_CLIENT_ID, WEIR_CLIENT_SECRET its demo subscriber

What the plan does not name is left alone.

Examples:
  weir apply --catalogue
  weir apply plan.yaml --diff`;

export function register(program: Command): void {
  const command = program
    .command('apply')
    .description('create or change sources, scenarios, fences and subscriptions so that they equal a plan')
    .argument('[plans...]', 'files in JSON or YAML, applied in order')
    .option('--catalogue', 'first apply the standard sources and scenarios')
    .option('--diff', 'show the difference, and change nothing')
    .option('--force', 'let edits drop the state that --diff shows them to drop')
    .option('--dry-run', 'the same as --diff');
  addAccessOptions(command, 'gateway', 'admin', 'subscriber')
    .addHelpText('after', HELP)
    .action(async (plans: string[], options: ApplyOptions) => {
      const { applyFiles } = await import('../plans/apply-files.ts');
      await applyFiles(plans, options);
    });
}
