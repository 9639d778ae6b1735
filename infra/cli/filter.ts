import type { Command } from 'commander';

export function register(program: Command): void {
  program
    .command('filter')
    .description('work with filters')
    .command('test')
    .description('print match, no-match or invalid for each line of {"filter": …, "document": …}')
    .argument('[file]', 'a file of JSON Lines, or - for standard input', '-')
    .action(testLines);
}

async function testLines(file: string): Promise<void> {
  const { createReadStream } = await import('node:fs');
  const { createInterface } = await import('node:readline');
  const { InputError } = await import('../../shared/input-error.ts');
  const { testFilterLine } = await import('../../shared/filter/filter-case.ts');

  const input = file === '-' ? process.stdin : createReadStream(file);
  try {
    for await (const line of createInterface({ input, crlfDelay: Infinity })) {
      // Trimming also drops a byte order mark.
      const text = line.trim();
      if (text !== '') console.log(testFilterLine(text));
    }
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new InputError(`Cannot read ${file}: ${error.message}`);
  }
}
