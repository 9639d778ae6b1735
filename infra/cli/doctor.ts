import type { Command } from 'commander';

const HELP = `
It reads the gateway's WEIR_* variables. It tries each right on a topic, a user, a slot and a file of its own, and
removes them. It exits with 1 if Weir could not run, and with 0 if there are only warnings.

Example:
  set -a; . ./weir.env; weir doctor`;

export function register(program: Command): void {
  program
    .command('doctor')
    .description('check your Kafka, PostgreSQL, Redis and storage for all that Weir needs')
    .addHelpText('after', HELP)
    .action(async () => {
      const { runDoctor } = await import('../doctor/doctor.ts');
      if (!(await runDoctor())) process.exitCode = 1;
    });
}
