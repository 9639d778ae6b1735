// Narrows a fixed set of items, such as the tests of a long list, to those that a document may pass.
//
//   root ─ holds "lake" ─▶ node: *lake*
//     ├─── holds "park" ─▶ node ─ holds "east" ─▶ node: *park*east*
//     │                      └─── holds "west" ─▶ node: *park*west*
//     └ items with no anchor, which are always candidates
//
// An item is filed under its rarest anchor, and under the next wherever that still leaves a crowd. The matcher's index
// of rules has the same shape, but cannot go by rarity, as its rules come and go.

import { beginProbe, type FilterDocument } from '../document.ts';
import { type Anchor, affordable, type Key } from './anchors.ts';
import { FieldTable } from './field-table.ts';

/** Up to this many items are as quickly tried as looked up. */
export const FEW_ITEMS = 4;

interface Entry<Item> {
  readonly item: Item;
  readonly anchors: readonly Anchor[];
}

interface Node<Item> {
  entries: Entry<Item>[];
  readonly depth: number;
  /** Null until a document reaches the node and finds a crowd. */
  tables: FieldTable<Node<Item>>[] | null;
  lastProbe: number;
}

export class Sieve<Item> {
  private readonly root: Node<Item>;

  constructor(items: readonly Item[], anchorsOf: (item: Item) => Anchor[]) {
    const anchors = items.map(anchorsOf);
    sortByRarity(anchors.filter(({ length }) => length > 1));
    const entries = items.map((item, i) => ({ item, anchors: affordable(anchors[i]) }));
    this.root = { entries, depth: 0, tables: null, lastProbe: 0 };
  }

  /** Every item whose anchors the document has, and some others. One may come twice. */
  candidates(document: FilterDocument): Item[] {
    const [probe, pending, items] = [beginProbe(), [this.root], [] as Item[]];
    for (let node = pending.pop(); node; node = pending.pop()) {
      if (node.lastProbe === probe) continue;
      node.lastProbe = probe;
      if (node.tables === null && node.entries.length > FEW_ITEMS) split(node);
      for (const { item } of node.entries) items.push(item);
      if (node.tables !== null) for (const table of node.tables) table.collect(document, probe, pending);
    }
    return items;
  }
}

function split<Item>(node: Node<Item>): void {
  const { entries, depth } = node;
  const tables = new Map<string, FieldTable<Node<Item>>>();
  node.entries = entries.filter(({ anchors }) => anchors.length <= depth);
  for (const entry of entries) {
    for (const key of entry.anchors[depth] ?? []) {
      const table = tables.get(key.field) ?? new FieldTable(key.route);
      tables.set(key.field, table);
      const child = table.get(key);
      if (!child) table.add(key, { entries: [entry], depth: depth + 1, tables: null, lastProbe: 0 });
      else if (child.entries.at(-1) !== entry) child.entries.push(entry);
    }
  }
  node.tables = [...tables.values()];
}

/** Sorts each item's anchors by how many of all these anchors share their commonest key. */
function sortByRarity(anchorsOfItems: readonly Anchor[][]): void {
  const fields = new Map<string, FieldTable<{ count: number }>>();
  const count = (key: Key): { count: number } => {
    const table = fields.get(key.field) ?? new FieldTable(key.route);
    fields.set(key.field, table);
    const tally = table.get(key) ?? { count: 0 };
    if (tally.count++ === 0) table.add(key, tally);
    return tally;
  };
  const tallies = anchorsOfItems.map((anchors) => anchors.map((anchor) => anchor.map(count)));
  for (const [i, anchors] of anchorsOfItems.entries()) {
    const crowds = new Map(
      tallies[i].map((ofKeys, j) => [
        anchors[j],
        ofKeys.reduce((most, each) => Math.max(most, each.count), 0),
      ]),
    );
    anchors.sort((a, b) => (crowds.get(a) ?? 0) - (crowds.get(b) ?? 0));
  }
}
