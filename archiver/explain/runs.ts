/** Groups neighbours that have the same key. */
export function runsOf<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): [Key, Item[]][] {
  const runs: [Key, Item[]][] = [];
  for (const item of items) {
    const [key, last] = [keyOf(item), runs.at(-1)];
    if (last && last[0] === key) last[1].push(item);
    else runs.push([key, [item]]);
  }
  return runs;
}
