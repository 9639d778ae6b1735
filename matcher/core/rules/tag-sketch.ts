/**
 * A subject's tags in 12 bytes, kept in its row: 4 bits for each of up to 23 tags, saying which of 16 buckets
 * the value falls in.
 *
 *     age: missing │ <18 │ 18–34 │ 35–59 │ ≥60 … │ unknown          a test of age = the buckets that may pass
 *
 * Most happenings match no rule, and looking up real tags to learn that costs several cache misses. A test on
 * the sketch costs none. It may let through what the filter then refuses, never the reverse; so the choice of
 * tags and buckets affects speed alone.
 */

import { type Anchor, anchorsOf, type Key } from '../../../shared/filter/lookup/anchors.ts';
import type { Json } from '../../../shared/json.ts';
import { hashSubject } from '../../../shared/subject.ts';
import { ROWS } from '../state/subject-rows.ts';
import type { Rule } from './rule.ts';

const { SKETCH_WORDS } = ROWS;

const MISSING = 0;
const VALUE_BUCKETS = 14;
/** A list, or a tag that is not a loaded column: every test lets it through. */
export const UNKNOWN = 15;
/** The first 4 bits are always 1, which tells a sketch from a row that has none yet. */
const MAX_TAGS = 8 * SKETCH_WORDS - 1;

/** A test is the sketch's position × 2^16, plus a bit for each bucket that passes. This one always does. */
export const ALWAYS = 0xffff;

export function passesTest(test: number, words: Int32Array, sketch: number): boolean {
  const position = (test >>> 16) & 31;
  return ((test >>> ((words[sketch + (position >>> 3)] >>> (4 * (position & 7))) & 15)) & 1) === 1;
}

/** The tag that an anchor is about, if it is all values and ranges of that one. */
function tagOf(anchor: Anchor): string | undefined {
  const field = anchor[0]?.field;
  const isPlain = anchor.every((key) => key.field === field && key.kind !== 'text');
  return isPlain && field?.startsWith('tags.') ? field.slice('tags.'.length) : undefined;
}

function endsOf(key: Key): number[] {
  if (key.kind === 'range') return [key.min, key.max];
  return key.kind === 'value' && typeof key.value === 'number' ? [key.value] : [];
}

/** How many buckets pass. */
function widthOf(test: number): number {
  let count = 0;
  for (let buckets = test & ALWAYS; buckets !== 0; buckets &= buckets - 1) count++;
  return count;
}

/** What holds for any subject that a rule's filter passes. */
export interface Screen {
  /** At least one, and the sharpest first. */
  tests: number[];
  /** If the tag at this position is a number, it is within these. */
  ranges: { position: number; min: number; max: number }[];
}

export class TagSketch {
  /** In order of position. Numbers are bucketed by the bounds; text by its hash. */
  readonly tags: readonly { name: string; bounds: number[] }[];
  /** Of the rules that several fences ask for. A long filter's takes milliseconds to work out. */
  private readonly sharedScreens = new WeakMap<Rule, Screen>();

  /** Takes the tags that these rules test most, with bounds where their tests have them. */
  constructor(rules: Iterable<Rule>) {
    const uses = new Map<string, { count: number; edges: number[] }>();
    for (const anchor of [...rules].flatMap(({ filter }) => anchorsOf(filter))) {
      const name = tagOf(anchor);
      if (name === undefined) continue;
      const use = uses.get(name) ?? { count: 0, edges: [] };
      uses.set(name, use);
      use.count++;
      for (const key of anchor) {
        // "Under 35" ends a hair below 35, and the bound is of most use at 35 itself.
        for (const edge of endsOf(key))
          if (Number.isFinite(edge)) use.edges.push(Number(edge.toPrecision(12)));
      }
    }
    this.tags = [...uses]
      .sort(([, a], [, b]) => b.count - a.count)
      .slice(0, MAX_TAGS)
      .map(([name, { edges }]) => ({ name, bounds: boundsAmong(edges) }));
  }

  /** Whether a new sketch would have room for a tag that the rule tests and this one lacks. */
  couldLearnFrom({ filter }: Rule): boolean {
    const isNew = (name: string | undefined): boolean => name !== undefined && this.indexOf(name) < 0;
    return this.tags.length < MAX_TAGS && anchorsOf(filter).map(tagOf).some(isNew);
  }

  screenOf(rule: Rule): Screen {
    const screen = this.sharedScreens.get(rule) ?? this.screenFor(rule);
    if (rule.places.length > 1) this.sharedScreens.set(rule, screen);
    return screen;
  }

  private screenFor({ filter }: Rule): Screen {
    const tests: number[] = [];
    const ranges: Screen['ranges'] = [];
    for (const anchor of anchorsOf(filter)) {
      const position = this.indexOf(tagOf(anchor)) + 1;
      if (position === 0) continue;
      const { bounds } = this.tags[position - 1];
      let [buckets, min, max] = [1 << UNKNOWN, Infinity, -Infinity];
      for (const key of anchor) {
        if (key.kind === 'value') buckets |= 1 << bucketOf(key.value, bounds);
        if (key.kind === 'range')
          buckets |= (2 << bucketOf(key.max, bounds)) - (1 << bucketOf(key.min, bounds));
        const ends = endsOf(key);
        if (ends.length > 0) [min, max] = [Math.min(min, ...ends), Math.max(max, ...ends)];
      }
      tests.push((position << 16) | buckets);
      if (min <= max) ranges.push({ position, min, max });
    }
    return { tests: tests.length > 0 ? tests.sort((a, b) => widthOf(a) - widthOf(b)) : [ALWAYS], ranges };
  }

  private indexOf(name: string | undefined): number {
    return this.tags.findIndex((tag) => tag.name === name);
  }
}

export function bucketOf(value: Json | undefined, bounds: readonly number[]): number {
  if (value === undefined) return MISSING;
  if (typeof value === 'string') return 1 + (hashSubject(value) % VALUE_BUCKETS);
  if (typeof value !== 'number') return UNKNOWN;
  let bucket = 1;
  for (let i = 0; i < bounds.length; i++) bucket += Number(value >= bounds[i]);
  return bucket;
}

function boundsAmong(edges: number[]): number[] {
  const distinct = [...new Set(edges)].sort((a, b) => a - b);
  if (distinct.length < VALUE_BUCKETS) return distinct;
  return Array.from(
    { length: VALUE_BUCKETS - 1 },
    (_, i) => distinct[Math.floor(((i + 1) * distinct.length) / VALUE_BUCKETS)],
  );
}
