// Finds the rules that a document passes, at a cost that follows the candidates rather than the rules.
//
//   root ─ city = "A" ─▶ bucket ─ age in [18,35] ─▶ bucket: r1 r7
//     │                    └───── age in [60,∞]  ─▶ bucket: r2
//     ├─── city = "B" ─▶ bucket: r3 r4
//     └ r5 (nothing to look up: always a candidate)
//
// A bucket is a plain list until it outgrows BUCKET_SIZE. Then it splits: at depth d, each rule moves down
// under every key of its d-th anchor, and stays if it has none. So a few rules are just a list, and a dull
// first field is made up for by the next.
//
// Invariants: a document that passes a rule reaches a bucket that lists it; no bucket but the root is empty.
// The buckets only propose. Each candidate's whole filter is then run.

import { type Anchor, anchorsOf, type Key } from './anchors.ts';
import { type FilterDocument, SCATTERED } from './document.ts';
import { passes } from './evaluate.ts';
import { FieldTable } from './field-table.ts';
import type { Filter } from './filter.ts';
import { compileProgram, type Program, runProgram } from './program.ts';

const BUCKET_SIZE = 8;

interface Entry<Rule> {
  readonly rule: Rule;
  readonly program: Program;
  readonly filter: Filter;
  lastProbe: number;
  anchors: Anchor[] | undefined;
  /** Its place in each bucket that lists it. */
  readonly positions: Map<Bucket<Rule>, number>;
}

interface Bucket<Rule> {
  entries: Entry<Rule>[];
  /** By field. Null until the bucket splits. */
  tables: Map<string, FieldTable<Bucket<Rule>>> | null;
  lastProbe: number;
  readonly depth: number;
  readonly origin: { readonly parent: Bucket<Rule>; readonly key: Key } | null;
}

export class FilterIndex<Rule> {
  private readonly root: Bucket<Rule> = newBucket(null);
  private readonly entries = new Map<Rule, Entry<Rule>>();
  private readonly pending: Bucket<Rule>[] = [];
  private probes = 0;

  get size(): number {
    return this.entries.size;
  }

  /** Adding a rule again replaces its filter. */
  add(rule: Rule, filter: Filter): void {
    this.remove(rule);
    const program = compileProgram(filter);
    const entry: Entry<Rule> = {
      rule,
      program,
      filter,
      lastProbe: 0,
      anchors: undefined,
      positions: new Map(),
    };
    this.entries.set(rule, entry);
    file(entry, this.root);
  }

  remove(rule: Rule): void {
    const entry = this.entries.get(rule);
    if (!entry) return;
    this.entries.delete(rule);
    for (const [bucket, position] of entry.positions) {
      const last = bucket.entries.pop();
      if (last && last !== entry) {
        bucket.entries[position] = last;
        last.positions.set(bucket, position);
      }
      prune(bucket);
    }
  }

  /** Appends the rules that the document passes, each once, in any order. */
  match(document: FilterDocument, out: Rule[]): void {
    if (this.root.tables === null) {
      const { entries } = this.root;
      for (let i = 0; i < entries.length; i++) if (accepts(entries[i], document)) out.push(entries[i].rule);
      return;
    }

    const probe = ++this.probes;
    for (let bucket: Bucket<Rule> | undefined = this.root; bucket; bucket = this.pending.pop()) {
      if (bucket.lastProbe === probe) continue;
      bucket.lastProbe = probe;
      for (const entry of bucket.entries) {
        if (entry.lastProbe === probe) continue;
        entry.lastProbe = probe;
        if (accepts(entry, document)) out.push(entry.rule);
      }
      if (bucket.tables) for (const table of bucket.tables.values()) table.collect(document, this.pending);
    }
  }
}

function accepts(entry: Entry<unknown>, document: FilterDocument): boolean {
  const outcome = runProgram(entry.program, document);
  return outcome === SCATTERED ? passes(entry.filter, document) : outcome;
}

function newBucket<Rule>(origin: Bucket<Rule>['origin']): Bucket<Rule> {
  return { entries: [], tables: null, lastProbe: 0, depth: origin ? origin.parent.depth + 1 : 0, origin };
}

function file<Rule>(entry: Entry<Rule>, bucket: Bucket<Rule>): void {
  if (bucket.tables) {
    entry.anchors ??= anchorsOf(entry.filter);
    const anchor = entry.anchors.at(bucket.depth);
    if (anchor) {
      for (const key of anchor) file(entry, childOf(bucket, bucket.tables, key));
      return;
    }
  }
  // An anchor may name a key twice.
  if (entry.positions.has(bucket)) return;
  entry.positions.set(bucket, bucket.entries.push(entry) - 1);
  if (!bucket.tables && bucket.entries.length > BUCKET_SIZE) split(bucket);
}

function split<Rule>(bucket: Bucket<Rule>): void {
  const { entries } = bucket;
  bucket.entries = [];
  bucket.tables = new Map();
  for (const entry of entries) {
    entry.positions.delete(bucket);
    file(entry, bucket);
  }
}

function childOf<Rule>(
  parent: Bucket<Rule>,
  tables: Map<string, FieldTable<Bucket<Rule>>>,
  key: Key,
): Bucket<Rule> {
  let table = tables.get(key.field);
  if (!table) {
    table = new FieldTable(key.route);
    tables.set(key.field, table);
  }
  let child = table.get(key);
  if (!child) {
    child = newBucket({ parent, key });
    table.add(key, child);
  }
  return child;
}

function prune<Rule>(bucket: Bucket<Rule>): void {
  if (bucket.entries.length > 0 || bucket.tables?.size) return;
  bucket.tables = null;
  if (!bucket.origin) return;
  const { parent, key } = bucket.origin;
  const table = parent.tables?.get(key.field);
  table?.delete(key);
  if (table?.isEmpty) parent.tables?.delete(key.field);
  prune(parent);
}
