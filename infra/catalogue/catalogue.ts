import { fileURLToPath } from 'node:url';

/** The standard sources and scenarios: a plan for each family, complete in itself. */
export const CATALOGUE_FILES: readonly string[] = ['behaviour', 'usage', 'account'].map((family) =>
  fileURLToPath(new URL(`${family}.yaml`, import.meta.url)),
);
