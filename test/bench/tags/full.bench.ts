import { cpus, loadavg, totalmem } from 'node:os';
import { test } from 'vitest';
import { measureScale, measureWidth } from './measure.ts';
import { withRig } from './rig.ts';

const options = JSON.parse(process.env.WEIR_BENCH_OPTIONS);

function report(name, figures) {
  const shown = Object.entries({ ...figures, loadAverage: loadavg()[0].toFixed(1) }).map((pair) =>
    pair.join('='),
  );
  process.stdout.write(`${name}: ${shown.join(' ')}\n`);
}

const memoryGiB = Math.round(totalmem() / 2 ** 30);
report('machine', {
  cpu: cpus()[0].model,
  cores: cpus().length,
  memoryGiB,
  node: process.version,
  seed: options.seed,
});

// A stack each, as a process seldom gives memory back.
test('20 tags', () => withRig((rig) => measureScale(rig, options, report)));
test.skipIf(options.wideSubjects === 0)('300 tags', () =>
  withRig((rig) => measureWidth(rig, options, report)),
);
