import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

const directory = resolve(process.env.WEIR_TEST_DATA ?? join(import.meta.dirname, '../../../shared/data'));

/** Tests that read the public data sets skip without them: `describe.skipIf(!hasTestData)`. */
export const hasTestData = existsSync(directory);
if (!hasTestData)
  console.warn(`No test data at ${directory}: skipping the tests that read it (WEIR_TEST_DATA).`);

export const testData = (...path) => join(directory, ...path);
