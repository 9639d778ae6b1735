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

import { beginProbe, type FilterDocument } from '../../../shared/filter/document.ts';
import { passes } from '../../../shared/filter/evaluate.ts';
import type { Filter } from '../../../shared/filter/filter.ts';
import { type Anchor, anchorsOf, type Key } from '../../../shared/filter/lookup/anchors.ts';
import { FieldTable } from '../../../shared/filter/lookup/field-table.ts';
import { bill, billedAccount, SHARED } from '../billing.ts';
import { accountAt, type Code, compileProgram, nextProgram, ownerAt, runProgram } from './program.ts';

const BUCKET_SIZE = 8;

const sharedAnchors = new WeakMap<Filter, Anchor[]>();

interface Entry<Rule> {
  readonly rule: Rule;
  readonly filter: Filter;
  readonly indexCount: number;
  readonly account: number;
  lastProbe: number;
  program: Code | undefined;
  anchors: Anchor[] | undefined;
  /** Its place in each bucket that lists it. */
  readonly positions: Map<Bucket<Rule>, number>;
}

interface Bucket<Rule> {
  entries: Entry<Rule>[];
  /** The entries' programs, end to end. Null from when they change until the next match. */
  code: Code | null;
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

  private readonly accountOf: (rule: Rule) => number;

  /** `accountOf` says who is billed for running a rule's filter, whether or not it passes. */
  constructor(accountOf: (rule: Rule) => number = () => SHARED) {
    this.accountOf = accountOf;
  }

  get size(): number {
    return this.entries.size;
  }

  /** Adding a rule again replaces its filter. `indexCount` says how many indexes have it, as each takes memory. */
  add(rule: Rule, filter: Filter, indexCount = 1): void {
    this.remove(rule);
    const entry: Entry<Rule> = {
      rule,
      filter,
      indexCount,
      account: this.accountOf(rule),
      lastProbe: 0,
      program: undefined,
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
      bucket.code = null;
      prune(bucket);
    }
  }

  /** Appends the rules that the document passes, each once, in any order. */
  match(document: FilterDocument, out: Rule[]): void {
    const probe = beginProbe();
    if (this.root.tables === null) {
      runBucket(this.root, document, probe, out);
      return;
    }
    for (let bucket: Bucket<Rule> | undefined = this.root; bucket; bucket = this.pending.pop()) {
      if (bucket.lastProbe === probe) continue;
      bucket.lastProbe = probe;
      runBucket(bucket, document, probe, out);
      if (!bucket.tables) continue;
      for (const table of bucket.tables.values()) table.collect(document, probe, this.pending);
    }
  }
}

function runBucket<Rule>(bucket: Bucket<Rule>, document: FilterDocument, probe: number, out: Rule[]): void {
  bucket.code ??= codeOf(bucket.entries);
  const { code } = bucket;
  const account = billedAccount();
  for (let start = 0; start < code.length; start = nextProgram(code, start)) {
    bill(accountAt(code, start));
    const outcome = runProgram(code, start, document, probe);
    if (outcome === false) continue;
    const entry = ownerAt<Entry<Rule>>(code, start);
    if (entry.lastProbe === probe) continue;
    entry.lastProbe = probe;
    if (outcome === true || passes(entry.filter, document)) out.push(entry.rule);
  }
  bill(account);
}

function codeOf<Rule>(entries: readonly Entry<Rule>[]): Code {
  const code: unknown[] = [];
  for (const entry of entries) {
    entry.program ??= compileProgram(entry.filter, entry, entry.account);
    for (const slot of entry.program) code.push(slot);
  }
  return code;
}

function newBucket<Rule>(origin: Bucket<Rule>['origin']): Bucket<Rule> {
  return {
    entries: [],
    code: null,
    tables: null,
    lastProbe: 0,
    depth: origin ? origin.parent.depth + 1 : 0,
    origin,
  };
}

/** A rule on a thousand fences is in a thousand indexes, and they all file it alike. */
function sharedAnchorsOf({ filter, indexCount }: Entry<unknown>): Anchor[] {
  if (indexCount === 1) return anchorsOf(filter);
  const anchors = sharedAnchors.get(filter) ?? anchorsOf(filter, indexCount);
  sharedAnchors.set(filter, anchors);
  return anchors;
}

function file<Rule>(entry: Entry<Rule>, bucket: Bucket<Rule>): void {
  if (bucket.tables) {
    entry.anchors ??= sharedAnchorsOf(entry);
    const anchor = entry.anchors.at(bucket.depth);
    if (anchor) {
      for (const key of anchor) file(entry, childOf(bucket, bucket.tables, key));
      return;
    }
  }
  // An anchor may name a key twice.
  if (entry.positions.has(bucket)) return;
  entry.positions.set(bucket, bucket.entries.push(entry) - 1);
  bucket.code = null;
  if (!bucket.tables && bucket.entries.length > BUCKET_SIZE) split(bucket);
}

function split<Rule>(bucket: Bucket<Rule>): void {
  const { entries } = bucket;
  bucket.entries = [];
  bucket.code = null;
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
