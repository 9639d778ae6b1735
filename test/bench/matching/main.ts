import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { userCache } from '../../../infra/stack/cache.ts';
import { Bench } from './bench.ts';
import { FEEDS } from './feeds.ts';
import { ABUSES } from './isolation/abuses.ts';
import { PARTS } from './parts.ts';
import { runsTable, targetsTable } from './table.ts';
import { scaled } from './workload.ts';

const PART_NAMES = Object.keys(PARTS);
const ABUSE_NAMES = Object.keys(ABUSES);
const FEED_NAMES = Object.keys(FEEDS);
const HEADLINE_ROUNDS = 3;
const METHOD = `
Warm-up: each contender first runs twice over up to a million events, uncounted, in the processes that are then
measured. Each measured run has fresh state. Loading tags and rules is not counted for any of them.
CPU: all threads, from the first record until the last checkpoint. Weir's is that of all its roles, PostgreSQL and
Redis, until the archive has caught up too. The broker's is counted for nobody.
Weir's wall time includes those waits; its events a second do not.`;

function numberThat(isValid, expected) {
  return (text) => {
    if (!isValid(Number(text))) throw new InvalidArgumentError(`It must be ${expected}.`);
    return Number(text);
  };
}

function someOf(names) {
  return (text) => {
    const unknown = text.split(',').find((name) => !names.includes(name));
    if (unknown !== undefined)
      throw new InvalidArgumentError(`"${unknown}" is not one of ${names.join(', ')}.`);
    return text.split(',');
  };
}

const count = numberThat((value) => Number.isSafeInteger(value) && value > 0, 'a whole number above 0');
const scale = numberThat((value) => value > 0 && value <= 10, 'above 0, and at most 10');
const options = new Command('npm run bench --')
  .description('Measures matching on the real stack, beside Flink and a bare consumer. Linux only.')
  .option('--only <parts>', 'the parts to run, separated by commas', someOf(PART_NAMES), PART_NAMES)
  .option('--abuses <names>', 'those that the part `isolation` runs', someOf(ABUSE_NAMES), ABUSE_NAMES)
  .option('--feeds <names>', 'those that the part `feeds` runs', someOf(FEED_NAMES), FEED_NAMES)
  .option('--profile', "saves CPU profiles of Weir's runs with the results, which slows them")
  .option('--scale <factor>', 'multiplies subjects, cells, fences, subscribers, rules and events', scale, 1)
  .option('--events <count>', 'events in each run (default: 20 million times the scale)', count)
  .option('--rounds <count>', 'runs of each contender (default: 3 in the part `flink`, and else 1)', count)
  .option(
    '--out <directory>',
    'where results are saved',
    join(userCache(), 'bench', new Date().toISOString()),
  )
  .addHelpText('after', METHOD)
  .parse()
  .opts();

const size = { ...scaled(options.scale), ...(options.events && { events: options.events }) };
const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
const report = (line) => console.error(`[${process.uptime().toFixed(0).padStart(4)} s] ${line}`);
const bench = new Bench({ ...options, size, report, profileDirectory: options.profile && options.out });
const [rows, runs] = [[], {}];
const summary = () =>
  `${machine}\n\n${JSON.stringify(size)}\n\n${targetsTable(rows)}\n\n${runsTable(runs)}\n${METHOD}\n`;

for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, () => bench.close().finally(() => process.exit(1)));
mkdirSync(options.out, { recursive: true });
try {
  await bench.open();
  for (const name of PART_NAMES.filter((each) => options.only.includes(each))) {
    try {
      bench.rounds = options.rounds ?? (name === 'flink' ? HEADLINE_ROUNDS : 1);
      const result = await PARTS[name](bench);
      rows.push(...result.rows);
      // The first part to run a contender has the most rounds of it.
      for (const [contender, own] of Object.entries(result.runs ?? {})) runs[contender] ??= own;
      writeFileSync(join(options.out, `${name}.json`), JSON.stringify({ machine, size, ...result }, null, 2));
      for (const { measure, result: value } of result.rows) report(`${measure}: ${value}`);
    } catch (error) {
      process.exitCode = 1;
      rows.push({ measure: name, result: `FAILED: ${error.message.split('\n')[0]}` });
      report(`The part "${name}" failed: ${error.stack}`);
    }
    writeFileSync(join(options.out, 'results.md'), summary());
  }
  console.log(summary());
  report(`The results are in ${options.out}`);
} finally {
  await bench.close();
}
