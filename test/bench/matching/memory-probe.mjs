// Preloaded into the matchers. On SIGUSR2 it collects garbage, and writes how many bytes are still in use.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

if (process.argv.includes('matcher')) {
  process.on('SIGUSR2', async () => {
    setFlagsFromString('--expose-gc');
    const collect = runInNewContext('gc');
    collect();
    // Array buffers are freed in the background, after a collection.
    await setTimeout(200);
    collect();
    const { heapUsed, external } = process.memoryUsage();
    const file = join(process.env.BENCH_PROBE_DIRECTORY, `memory-${process.pid}`);
    writeFileSync(`${file}.new`, String(heapUsed + external));
    renameSync(`${file}.new`, file);
  });
}
