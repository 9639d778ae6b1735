import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { TagSetConfig } from '../shared/config/change.ts';
import { InputError } from '../shared/input-error.ts';
import type { PartialMode } from '../shared/jobs/job.ts';
import { type KeyIndex, KeyIndexBuilder } from '../shared/storage/key-index.ts';
import { SectionWriter } from '../shared/storage/sectioned-file.ts';
import { subjectOf } from '../shared/subject.ts';
import { quoted } from '../shared/tables/table.ts';
import type { OpenTagShard } from '../shared/tags/open-tag-shard.ts';
import { SHARD_FORMAT, type ShardDirectory } from '../shared/tags/shard-format.ts';
import { FIRST_PLAIN, KEPT, LITERAL, MISSING } from './cell-code.ts';
import { type ColumnCoder, coderFor } from './column-coder.ts';
import { KEPT_VALUE, mergeColumn, mergeSubjects } from './merge-shard.ts';
import { decodeCodes, decodeKeys, type Segment } from './spill.ts';
import type { Split } from './split-table.ts';
import type { TagValues } from './tag-values.ts';

const NOT_YET_CODED = Infinity;

interface Subjects {
  index: KeyIndex;
  /** For each spilled row, its subject's row in the shard. A subject's first row takes the next one. */
  rows: Uint32Array;
  /** For each spilled row, where it was in the table. */
  places: Float64Array;
}

async function indexSubjects(segments: Segment[]): Promise<Subjects> {
  const count = segments.reduce((sum, { rows }) => sum + rows, 0);
  const builder = new KeyIndexBuilder(count);
  const rows = new Uint32Array(count);
  const places = new Float64Array(count);
  let spilled = 0;
  for (const segment of segments) {
    const block = decodeKeys(segment);
    places.set(block.places, spilled);
    for (let i = 0, text = 0; i < segment.rows; i++) {
      rows[spilled++] = builder.add(block.keys[i] < 0 ? block.texts[text++] : block.keys[i]);
    }
    await yieldToEvents();
  }
  return { index: builder.finish(), rows, places };
}

/** The table's column, by subject. A subject may be repeated only with the same values. */
async function gather(
  coder: ColumnCoder,
  tag: TagValues,
  segments: Segment[],
  subjects: Subjects,
  split: Split,
): Promise<Float64Array> {
  const values = new Float64Array(subjects.index.size);
  const show = (value: number): string => (Object.is(value, coder.missing) ? 'empty' : coder.show(value));
  function takeRepeat(spilled: number, row: number, value: number): void {
    if (values[row] === KEPT_VALUE) values[row] = value;
    if (value === KEPT_VALUE || Object.is(values[row], value) || show(values[row]) === show(value)) return;
    // Rows that a shortcut took are spilled ahead of their neighbours.
    const [first, second] = [
      { place: subjects.places[subjects.rows.indexOf(row)], value: values[row] },
      { place: subjects.places[spilled], value },
    ]
      .sort((a, b) => a.place - b.place)
      .map((each) => ({ place: split.places.describe(each.place), value: show(each.value).slice(0, 60) }));
    throw new InputError(
      `${second.place} repeats the subject ${quoted(subjectOf(subjects.index.keyAt(row)))} of ${first.place} ` +
        `with another ${quoted(tag.name)}: ${second.value}, not ${first.value}`,
    );
  }

  const valueOfCode = new Float64Array(LITERAL + 1).fill(NOT_YET_CODED);
  valueOfCode[MISSING] = coder.missing;
  valueOfCode[KEPT] = KEPT_VALUE;
  /** Returns how many subjects have their value. */
  function takeSegment(segment: Segment, firstSpilled: number, filledBefore: number): number {
    const { codes, literals } = decodeCodes(segment);
    const { rows } = subjects;
    let filled = filledBefore;
    for (let i = 0, literal = 0; i < codes.length; i++) {
      const code = codes[i];
      let value = code < FIRST_PLAIN ? valueOfCode[code] : coder.ofPlain(code);
      if (value === NOT_YET_CODED) {
        value = coder.ofCell(code === LITERAL ? literals[literal++] : tag.dictionary.entries[code], tag);
        if (code !== LITERAL) valueOfCode[code] = value;
      }
      const row = rows[firstSpilled + i];
      if (row === filled) values[filled++] = value;
      else takeRepeat(firstSpilled + i, row, value);
    }
    return filled;
  }

  let [spilled, filled] = [0, 0];
  for (const segment of segments) {
    filled = takeSegment(segment, spilled, filled);
    spilled += segment.rows;
    // The job's heartbeat shares this thread.
    await yieldToEvents();
  }
  return values;
}

function countHolders(values: Float64Array, { missing }: ColumnCoder): number {
  let count = 0;
  for (let row = 0; row < values.length; row++) {
    if (values[row] !== missing && !Number.isNaN(values[row])) count++;
  }
  return count;
}

export interface ShardPlan {
  shard: number;
  /** Of the new version. */
  tags: TagSetConfig['tags'];
  partial?: { mode: PartialMode; old: OpenTagShard };
  onSubjects(count: number): void;
  /** How many of the table's subjects have a value for one of its columns. */
  onHolders(tag: string, count: number): void;
  onColumn(): void;
}

/** The second pass, for one shard: yields its file's bytes, holding its subjects and one column at a time. */
export async function* shardBytes(split: Split, plan: ShardPlan): AsyncIterable<Buffer> {
  const { shard, partial } = plan;
  const spilled = split.spill.read(shard);
  const subjects = await indexSubjects((await spilled.next()).value);
  const merge = partial && (await mergeSubjects(partial.old, subjects.index, partial.mode));
  const { index } = merge ?? subjects;
  plan.onSubjects(index.size);

  const writer = new SectionWriter(SHARD_FORMAT);
  const { slots, keys, text } = index.arrays;
  const directory: ShardDirectory = {
    shard,
    shardCount: split.shardCount,
    slots: writer.add(slots),
    keys: writer.add(keys),
    text: writer.add(text),
    columns: [],
  };
  // The spill gives the table's columns in the table's order.
  const types = new Map(plan.tags.map(({ name, type }) => [name, type]));
  const stated = new Map(split.tags.map((tag) => [tag.name, tag]));
  for (const name of new Set([...stated.keys(), ...types.keys()])) {
    yield* writer.take();
    const coder = coderFor(name, types.get(name) ?? 'string');
    const tag = stated.get(name);
    const values = tag && (await gather(coder, tag, (await spilled.next()).value, subjects, split));
    if (values) plan.onHolders(name, countHolders(values, coder));
    const { encoding, arrays } = coder.encode(
      merge ? await mergeColumn(merge, name, coder, values) : (values as Float64Array),
    );
    directory.columns.push({ name, encoding, sections: arrays.map((array) => writer.add(array)) });
    plan.onColumn();
  }
  writer.finish(directory);
  yield* writer.take();
}
