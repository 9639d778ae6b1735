import { mix32 } from '../../shared/subject.ts';

export function seededRandom(seed) {
  let state = mix32(seed);
  const below = (limit) => {
    state = (state + 0x9e3779b9) >>> 0;
    return Math.floor((mix32(state) / 2 ** 32) * limit);
  };
  return {
    below,
    pick: (items) => items[below(items.length)],
    shuffle(items) {
      for (let i = items.length - 1; i > 0; i--) {
        const j = below(i + 1);
        [items[i], items[j]] = [items[j], items[i]];
      }
      return items;
    },
  };
}
