import type { Command } from 'commander';

/** Commander keeps only the last value of an option, which would drop a file or a setting unseen. */
export function refuseRepeatedOptions(command: Command): void {
  for (const option of command.options.filter(({ required, optional }) => required || optional)) {
    let count = 0;
    // This runs after Commander's own listener, so an option that gathers its values already holds a list.
    command.on(`option:${option.name()}`, () => {
      if (++count > 1 && !Array.isArray(command.getOptionValue(option.attributeName()))) {
        command.error(`error: option '${option.flags}' is given twice, but takes one value`);
      }
    });
  }
  for (const subcommand of command.commands) refuseRepeatedOptions(subcommand);
}
