import type { Command } from 'commander';
import { type AccessOptions, addAccessOptions } from '../client/access-options.ts';
import type { ListOptions } from '../client/inquiries.ts';

const HELP = `
With WEIR_CLIENT_ID it acts as that subscriber, on its own questions. Without, it acts as an admin, on everyone's.

Examples:
  weir inquiries list
  weir inquiries list --all --subscriber shop --kind backtest
  weir inquiries cancel 0b9d6c1e-5a4f-4c57-9a53-3f1f6f0c2d17`;

export function register(program: Command): void {
  const inquiries = program
    .command('inquiries')
    .description('list and cancel backtests, reconciliations and other questions to the archive')
    .addHelpText('afterAll', HELP);
  const list = inquiries
    .command('list')
    .description('list the questions that wait or run, newest first')
    .option('--all', 'those that have ended too')
    .option('--subscriber <id>', "only this subscriber's")
    .option('--kind <kind>', 'only this kind, such as backtest or reconciliation')
    .option('--json', 'print each as the API shows it, on one line');
  addAccessOptions(list, 'gateway', 'admin', 'subscriber').action(async (options: ListOptions) => {
    const { listInquiries } = await import('../client/inquiries.ts');
    await listInquiries(options);
  });

  const cancel = inquiries
    .command('cancel')
    .description('cancel questions that wait or run')
    .argument('<ids...>', 'as listed');
  addAccessOptions(cancel, 'gateway', 'admin', 'subscriber').action(
    async (ids: string[], options: AccessOptions) => {
      const { cancelInquiries } = await import('../client/inquiries.ts');
      await cancelInquiries(ids, options);
    },
  );
}
