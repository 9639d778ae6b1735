import { cpus, totalmem } from 'node:os';
import { expect, test } from 'vitest';
import { connect } from '../../support/live.ts';
import { startStack } from '../../support/stack.ts';
import { measureList, measureRefresh } from './refresh.ts';

const subjects = Number(process.env.WEIR_BENCH_SUBJECTS ?? 10_000_000);
const audiences = Number(process.env.WEIR_BENCH_AUDIENCES ?? 5000);

test(`${audiences} audiences over ${subjects} subjects refresh in under 10 minutes`, async () => {
  const stack = await startStack({ matchers: 1, isMeasured: true });
  let weir;
  try {
    weir = await connect(stack);
    const figures = await measureRefresh(stack, weir, { subjects, audiences, samples: 25, pollMs: 5000 });
    const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
    console.log({ ...figures, machine });
    console.log(await measureList(weir, 2_000_000));
    expect(figures.refreshSeconds).toBeLessThan(600);
  } finally {
    await weir?.close();
    await stack.stop();
  }
});
