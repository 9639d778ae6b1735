import type { TextDecoder } from 'node:util';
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
  let isEmpty = true;
  try {
    for await (const line of linesOf(textOf(input))) {
      // Trimming also drops the byte-order marks of files that were joined end to end.
      const text = line.trim();
      if (text === '') continue;
      isEmpty = false;
      console.log(testFilterLine(text, failCommand));
    }
  } catch (error) {
    // Errors of the file system and of the decoder have a code.
    if (!(error instanceof Error && 'code' in error)) throw error;
    throw new InputError(`Cannot read ${file}: ${error.message}`);
  }
  if (isEmpty) throw new InputError(`Nothing to test: ${file === '-' ? 'standard input' : file} is empty`);
}

function failCommand(): void {
  process.exitCode = 1;
}

async function* textOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const { decoderFor } = await import('../../shared/text.ts');
  let decoder: TextDecoder | undefined;
  for await (const chunk of chunks) {
    decoder ??= decoderFor(chunk);
    yield decoder.decode(chunk, { stream: true });
  }
  if (decoder) yield decoder.decode();
}

/** Not node:readline, which in newer versions also breaks at U+2028, a character that JSON text may hold. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split(/[\r\n]/);
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    yield* lines;
  }
  yield unfinished;
}
