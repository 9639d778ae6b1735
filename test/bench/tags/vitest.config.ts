import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/bench/tags/full.bench.ts'], testTimeout: 0 } });
