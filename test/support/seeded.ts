import { mix32 } from '../../shared/subject.ts';

/** The same draws for the same seed. */
export function seeded(seed) {
  let counter = mix32(seed + 1);
  const next = () => {
    counter = (counter + 0x9e3779b9) >>> 0;
    return mix32(counter) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return {
    below,
    chance: (probability) => next() < probability,
    between: (low, high) => low + below(high - low + 1),
    pick: (items) => items[below(items.length)],
  };
}
