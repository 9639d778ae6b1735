import { mix32 } from '../../shared/subject.ts';

/** The same draws for the same seed. */
export function seeded(seed) {
  let counter = mix32(seed + 1);
  const fraction = () => {
    counter = (counter + 0x9e3779b9) >>> 0;
    return mix32(counter) / 2 ** 32;
  };
  const below = (count) => Math.floor(fraction() * count);
  const chance = (probability) => fraction() < probability;
  return {
    fraction,
    below,
    chance,
    between: (low, high) => low + below(high - low + 1),
    pick: (items) => items[below(items.length)],
    maybe: (probability, value) => (chance(probability) ? value : undefined),
    some: (items, probability) => items.filter(() => chance(probability)),
    shuffle(items) {
      for (let i = items.length - 1; i > 0; i--) {
        const j = below(i + 1);
        [items[i], items[j]] = [items[j], items[i]];
      }
      return items;
    },
  };
}
