const { WEIR_SEED, WEIR_SEEDS = '100', WEIR_FIRST_SEED = '0', WEIR_SEED_SHARE = '0/1' } = process.env;

/** This process's share of the seeds. A test that is dearer than the main one takes one seed in `oneIn`. */
export function seedsToRun(oneIn = 1) {
  const [share, shareCount] = WEIR_SEED_SHARE.split('/').map(Number);
  if (WEIR_SEED) return [Number(WEIR_SEED)];
  return Array.from(
    { length: Number(WEIR_SEEDS) / oneIn },
    (_, index) => Number(WEIR_FIRST_SEED) + index,
  ).filter((seed) => seed % shareCount === share);
}
