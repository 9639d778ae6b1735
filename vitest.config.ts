import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: [
            '{gateway,matcher,tag-loader,shared,infra}/**/*.test.ts',
            'test/*.test.ts',
            'test/simulation/*.test.ts',
          ],
          maxWorkers: 2,
          // Loading and warming up the same modules for each file would take a third of the time.
          isolate: false,
          restoreMocks: true,
          unstubEnvs: true,
          testTimeout: 120_000,
        },
      },
      {
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          // Each file has servers of its own, and spends much of its time waiting for them.
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
          testTimeout: 180_000,
          hookTimeout: 900_000,
        },
      },
      {
        test: {
          name: 'chaos',
          include: ['test/chaos/*.test.ts'],
          fileParallelism: false,
          sequence: { groupOrder: 2 },
          testTimeout: 1_200_000,
        },
      },
      {
        test: {
          name: 'install',
          include: ['test/install/*.test.ts'],
          sequence: { groupOrder: 3 },
          testTimeout: 900_000,
          hookTimeout: 60_000,
        },
      },
    ],
  },
});
