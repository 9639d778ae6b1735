import Flatbush from 'flatbush';
import type { Box } from './box.ts';

/** A fixed set of items, each with any number of boxes. */
export class BoxIndex<Item> {
  private readonly items: Item[];
  private readonly itemOfBox: number[];
  private readonly tree: Flatbush | undefined;

  constructor(entries: readonly (readonly [Item, readonly Box[]])[]) {
    this.items = entries.map(([item]) => item);
    this.itemOfBox = entries.flatMap(([, boxes], i) => boxes.map(() => i));
    if (this.itemOfBox.length === 0) return;

    this.tree = new Flatbush(this.itemOfBox.length);
    for (const [, boxes] of entries) {
      for (const box of boxes) this.tree.add(box.minLon, box.minLat, box.maxLon, box.maxLat);
    }
    this.tree.finish();
  }

  /** The items with a box that holds the position, once each and in the order given. */
  at(lon: number, lat: number): Item[] {
    const boxes = this.tree?.search(lon, lat, lon, lat) ?? [];
    if (boxes.length > 1) boxes.sort((a, b) => a - b);
    const found: Item[] = [];
    let previous = -1;
    for (const box of boxes) {
      const item = this.itemOfBox[box];
      if (item !== previous) found.push(this.items[item]);
      previous = item;
    }
    return found;
  }
}
