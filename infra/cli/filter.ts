import type { Command } from 'commander';

const HELP = `
Example:
  echo '{"filter": {"age": [{"numeric": [">=", 60]}]}, "document": {"age": 64}}' | weir filter test`;

export function register(program: Command): void {
  program
    .command('filter')
    .description('work with filters')
    .command('test')
    .description('print match, no-match or invalid for each line of {"filter": …, "document": …}')
    .argument('[file]', 'a file of JSON Lines, or - for standard input', '-')
    .addHelpText('after', HELP)
    .action(testLines);
}

async function testLines(file: string): Promise<void> {
  const { createReadStream } = await import('node:fs');
  const { InputError } = await import('../../shared/input-error.ts');
  const { testFilterLine } = await import('../../shared/filter/filter-case.ts');

  const input = file === '-' ? process.stdin : createReadStream(file);
  try {
    for await (const line of linesOf(input.setEncoding('utf8'))) {
      // Trimming also drops a byte order mark.
      const text = line.trim();
      if (text !== '') console.log(testFilterLine(text));
    }
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new InputError(`Cannot read ${file}: ${error.message}`);
  }
}

/** Not node:readline, which in newer versions also breaks at U+2028, a character that JSON text may hold. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    yield* lines;
  }
  yield unfinished;
}
