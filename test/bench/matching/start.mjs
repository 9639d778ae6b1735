// Node 20 cannot run TypeScript, so the benchmark is loaded as the tests are: by Vite.
import { join } from 'node:path';
import { runnerImport } from 'vite';

await runnerImport(join(import.meta.dirname, 'main.ts'));
