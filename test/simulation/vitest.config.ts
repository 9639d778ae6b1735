/** For `npm run simulate`: a process for each core, each with its share of the seeds. */
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const shareCount = process.env.WEIR_SEED ? 1 : availableParallelism();

export default defineConfig({
  test: {
    maxWorkers: shareCount,
    projects: Array.from({ length: shareCount }, (_, share) => ({
      test: {
        name: `share ${share + 1}`,
        root: import.meta.dirname,
        env: { WEIR_SEEDS: process.env.WEIR_SEEDS ?? '10000', WEIR_SEED_SHARE: `${share}/${shareCount}` },
        testTimeout: 120_000,
      },
    })),
  },
});
