import { statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { execa } from 'execa';

/** The table, its upload, the loader's scratch and three versions. */
const DISK_BYTES_PER_CELL = 18;

function count(text) {
  if (Number.isSafeInteger(Number(text)) && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError('Give a whole number, such as 5000 or 1e6.');
}

const sizes = (text) =>
  text
    .split(',')
    .map(count)
    .sort((a, b) => a - b);

const command = new Command('npm run bench:tags --')
  .description('Loads and serves tags on a real stack, on Linux. It fails on a wrong or missing answer.')
  .option(
    '--sizes <counts>',
    'subjects of 20 tags; the largest is served and reloaded',
    sizes,
    [1e6, 1e7, 1e8],
  )
  .option('--wide-subjects <count>', 'subjects of 300 tags, or 0', count, 2e6)
  .option('--events-per-second <count>', 'the traffic', count, 1000)
  .option('--steady-seconds <count>', 'of traffic before and after each change', count, 5)
  .option('--seed <number>', 'of the tags', count, 1);
const options = command.parse().opts();

const neededBytes = Math.max(options.sizes.at(-1) * 20, options.wideSubjects * 300) * DISK_BYTES_PER_CELL;
const { bavail, bsize } = statfsSync(tmpdir());
if (bavail * bsize < neededBytes) {
  command.error(
    `${tmpdir()} needs ${Math.ceil(neededBytes / 1e9)} GB free: use smaller sizes, or set TMPDIR.`,
  );
}

const { exitCode } = await execa('vitest', ['run', '--config', 'test/bench/tags/vitest.config.ts'], {
  env: { WEIR_BENCH_OPTIONS: JSON.stringify(options) },
  preferLocal: true,
  stdio: 'inherit',
  reject: false,
});
process.exitCode = exitCode ?? 1;
