/**
 * One source's visit rules, flattened into one array of words, so that a visit meets them without following a
 * pointer:
 *
 *     fence   enter's gate │ exit's gate │ dwell count │ seconds, gate │ seconds, gate …
 *     gate    first target │ rule count │ lead test × count │ where the rest is × count │ rest │ rest …
 *     rest    test count │ range count │ test … │ position, least, greatest …
 *
 * A rule's lead is its sharpest test, so most rules cost one word. Ranges are tried on the real tags: that
 * costs a few cache misses, and the filter of a rule that is seldom met costs a dozen more.
 *
 * It is only a cache of the ladders: a fence is flattened when first met, and again after its rules change.
 * Like them it has the rules of every config in the book. A dwell that a shard cannot see yet wakes its subject
 * for nothing, which changes no match.
 */
import { ownedKey } from '../../../shared/config/change.ts';
import { isVisitKind } from '../../../shared/model/scenario.ts';
import { withRoomFor } from '../state/columns.ts';
import type { SubjectTable } from '../state/subject-table.ts';
import type { FenceNumbers } from './fence-numbers.ts';
import type { Ladders, Rung } from './ladder.ts';
import { fencePlace, type Rule } from './rule.ts';
import type { Sketcher } from './sketcher.ts';
import { ALWAYS, passesTest, TagSketch } from './tag-sketch.ts';

export const NO_GATE = 0;
const NOT_FLATTENED = 0;
const RANGE_WORDS = 3;
/** A rung with more rules than this is left to its filter index. */
const MAX_GATED_RULES = 64;
const MAX_RULES_SAMPLED = 1000;

const scratch = new DataView(new ArrayBuffer(4));

function floatBits(value: number): number {
  scratch.setFloat32(0, value);
  return scratch.getInt32(0);
}

/** The subject at a gate. */
export interface Caller {
  table: SubjectTable;
  slot: number;
  /** Its sketch is in these words, from `sketch` on. */
  words: Int32Array;
  sketch: number;
  sketcher: Sketcher;
}

export class FenceGates {
  /** Subjects' sketches are good for as long as this is the same object. */
  private currentSketch = new TagSketch([]);
  private isSketchOutdated = false;
  private addedSinceSketch = 0;
  private words = new Int32Array(0);
  private floats = new Float32Array(0);
  private end = 1;
  private outdatedWords = 0;
  private targets: (Rule | Rung)[] = [];
  private starts = new Int32Array(0);
  private sizes = new Int32Array(0);
  private generation = 0;
  private readonly rules = new Set<Rule>();
  private readonly ladders: Ladders;
  private readonly numbers: FenceNumbers;

  constructor(ladders: Ladders, numbers: FenceNumbers) {
    this.ladders = ladders;
    this.numbers = numbers;
  }

  add(rule: Rule): void {
    if (!isVisitKind(rule.scenario.kind)) return;
    this.rules.add(rule);
    this.isSketchOutdated ||=
      2 * ++this.addedSinceSketch > this.rules.size || this.currentSketch.couldLearnFrom(rule);
    this.outdate(rule);
  }

  remove(rule: Rule): void {
    if (this.rules.delete(rule)) this.outdate(rule);
  }

  /** Call before any look-up, whenever the book may have changed. Returns the sketch that gates now test. */
  refresh(): TagSketch {
    if (this.isSketchOutdated) {
      const step = Math.ceil(this.rules.size / MAX_RULES_SAMPLED);
      this.currentSketch = new TagSketch([...this.rules].filter((_, index) => index % step === 0));
      this.addedSinceSketch = 0;
    }
    if (
      this.isSketchOutdated ||
      this.generation !== this.numbers.generation ||
      2 * this.outdatedWords > this.end
    ) {
      this.starts.fill(NOT_FLATTENED);
      this.targets = [];
      this.end = 1;
      this.outdatedWords = 0;
      this.generation = this.numbers.generation;
    }
    this.isSketchOutdated = false;
    this.starts = withRoomFor(this.starts, this.numbers.end);
    this.sizes = withRoomFor(this.sizes, this.numbers.end);
    return this.currentSketch;
  }

  enterGate(fence: number): number {
    const start = this.startOf(fence);
    return this.words[start];
  }

  exitGate(fence: number): number {
    const start = this.startOf(fence);
    return this.words[start + 1];
  }

  /** The fence's shortest dwell of more than `seconds`, for `dwellSeconds` and `dwellGate`; or NO_GATE. */
  nextDwell(fence: number, seconds: number): number {
    const start = this.startOf(fence);
    const { words } = this;
    for (let at = start + 3, end = at + 2 * words[start + 2]; at < end; at += 2)
      if (words[at] > seconds) return at;
    return NO_GATE;
  }

  dwellSeconds(dwell: number): number {
    return this.words[dwell];
  }

  dwellGate(dwell: number): number {
    return this.words[dwell + 1];
  }

  /** Appends the rules, or whole rungs, that the subject's tags do not rule out, in order of serial. */
  pass(gate: number, caller: Caller, out: (Rule | Rung)[]): void {
    const { words } = this;
    const { words: subjectWords, sketch } = caller;
    const count = words[gate + 1];
    for (let rule = 0; rule < count; rule++) {
      if (!passesTest(words[gate + 2 + rule], subjectWords, sketch)) continue;
      if (this.passesRest(gate + words[gate + 2 + count + rule], caller))
        out.push(this.targets[words[gate] + rule]);
    }
  }

  private passesRest(rest: number, { table, slot, words: subjectWords, sketch, sketcher }: Caller): boolean {
    const { words, floats } = this;
    let at = rest + 2;
    for (const end = at + words[rest]; at < end; at++)
      if (!passesTest(words[at], subjectWords, sketch)) return false;
    for (const end = at + RANGE_WORDS * words[rest + 1]; at < end; at += RANGE_WORDS) {
      // Rounded as the bounds were, which keeps the order. NaN passes.
      const value = Math.fround(sketcher.numberAt(words[at], table.keyAt(slot)));
      if (value < floats[at + 1] || value > floats[at + 2]) return false;
    }
    return true;
  }

  private startOf(fence: number): number {
    return this.starts[fence] === NOT_FLATTENED ? this.flatten(fence) : this.starts[fence];
  }

  private flatten(fence: number): number {
    const key = this.numbers.keyOf(fence);
    const dwells = this.ladders.get(fencePlace('dwell', key))?.rungs ?? [];
    const start = this.end;
    const words = [NO_GATE, NO_GATE, dwells.length, ...dwells.flatMap(({ level }) => [level, NO_GATE])];
    const addGate = (at: number, rung: Rung | undefined): void => {
      if (rung === undefined) return;
      words[at] = start + words.length;
      words.push(...this.gateOf(rung));
    };
    addGate(0, this.ladders.get(fencePlace('enter', key))?.groundRung());
    addGate(1, this.ladders.get(fencePlace('exit', key))?.groundRung());
    for (const [index, rung] of dwells.entries()) addGate(4 + 2 * index, rung);

    this.end += words.length;
    this.words = withRoomFor(this.words, this.end);
    this.floats = new Float32Array(this.words.buffer);
    this.words.set(words, start);
    this.starts[fence] = start;
    this.sizes[fence] = words.length;
    return start;
  }

  private gateOf(rung: Rung): number[] {
    const rules = [...rung.rules].sort((a, b) => a.subscription.serial - b.subscription.serial);
    const isGated = rules.length <= MAX_GATED_RULES;
    const screens = isGated
      ? rules.map((rule) => this.currentSketch.screenOf(rule))
      : [{ tests: [ALWAYS], ranges: [] }];
    const gate = [
      this.targets.length,
      screens.length,
      ...screens.map(({ tests }) => tests[0]),
      ...screens.map(() => 0),
    ];
    this.targets.push(...(isGated ? rules : [rung]));
    for (const [rule, { tests, ranges }] of screens.entries()) {
      gate[2 + screens.length + rule] = gate.length;
      gate.push(tests.length - 1, ranges.length, ...tests.slice(1));
      for (const { position, min, max } of ranges) gate.push(position, floatBits(min), floatBits(max));
    }
    return gate;
  }

  private outdate({ subscription }: Rule): void {
    const keys = (subscription.body.params.fences ?? []).map((id) => ownedKey(subscription.subscriber, id));
    for (const fence of keys.flatMap((key) => this.numbers.named(key))) {
      if (fence >= this.starts.length || this.starts[fence] === NOT_FLATTENED) continue;
      this.starts[fence] = NOT_FLATTENED;
      this.outdatedWords += this.sizes[fence];
    }
  }
}
