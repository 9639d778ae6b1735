import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { InputError } from '../shared/input-error.ts';
import { type KeyIndex, KeyIndexBuilder } from '../shared/storage/key-index.ts';
import { SectionWriter } from '../shared/storage/sectioned-file.ts';
import { subjectOf } from '../shared/subject.ts';
import { quoted } from '../shared/tables/table.ts';
import { SHARD_FORMAT, type ShardDirectory } from '../shared/tags/shard-format.ts';
import { type EncodedColumn, encodeNumbers, TextDictionary } from './encode-column.ts';
import { decodeCodes, decodeKeys, type Segment } from './spill.ts';
import type { Split } from './split-table.ts';
import { LITERAL, MISSING, type TagValues } from './tag-values.ts';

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
    for (const key of block.keys) rows[spilled++] = builder.add(key);
    await yieldToEvents();
  }
  return { index: builder.finish(), rows, places };
}

/** How a column's values become numbers: themselves, or codes of texts. */
interface Coding {
  missing: number;
  of(text: string): number;
  show(value: number): string;
}

/** Fills `values` by subject. A subject may be repeated only with the same values. */
async function gather(
  values: Float64Array | Uint32Array,
  coding: Coding,
  tag: TagValues,
  segments: Segment[],
  subjects: Subjects,
  split: Split,
): Promise<void> {
  const show = (value: number): string => (Object.is(value, coding.missing) ? 'empty' : coding.show(value));
  function checkRepeat(spilled: number, row: number, value: number): void {
    if (Object.is(values[row], value) || show(values[row]) === show(value)) return;
    const [first, second] = [subjects.rows.indexOf(row), spilled].map((i) =>
      split.places.describe(subjects.places[i]),
    );
    const [was, now] = [values[row], value].map((each) => show(each).slice(0, 60));
    throw new InputError(
      `${second} repeats the subject ${quoted(subjectOf(subjects.index.keyAt(row)))} of ${first} ` +
        `with another ${quoted(tag.name)}: ${now}, not ${was}`,
    );
  }

  const valueOfCode = new Float64Array(tag.entries.length).fill(Infinity);
  valueOfCode[MISSING] = coding.missing;
  let spilled = 0;
  let filled = 0;
  for (const segment of segments) {
    const { codes, literals } = decodeCodes(segment);
    for (let i = 0, literal = 0; i < codes.length; i++, spilled++) {
      const code = codes[i];
      if (code !== LITERAL && valueOfCode[code] === Infinity)
        valueOfCode[code] = coding.of(tag.entries[code]);
      const value = code === LITERAL ? coding.of(literals[literal++]) : valueOfCode[code];
      const row = subjects.rows[spilled];
      if (row === filled) values[filled++] = value;
      else checkRepeat(spilled, row, value);
    }
    // The job's heartbeat shares this thread.
    await yieldToEvents();
  }
}

async function encodeTag(
  tag: TagValues,
  segments: Segment[],
  subjects: Subjects,
  split: Split,
): Promise<EncodedColumn> {
  if (tag.type === 'number') {
    const values = new Float64Array(subjects.index.size);
    const coding: Coding = { missing: Number.NaN, of: (text) => tag.numberOf(text), show: String };
    await gather(values, coding, tag, segments, subjects, split);
    return encodeNumbers(values);
  }
  const texts = new TextDictionary(tag.name);
  const codes = new Uint32Array(subjects.index.size);
  const coding: Coding = {
    missing: 0,
    of: (text) => texts.codeOf(text),
    show: (code) => JSON.stringify(texts.textOf(code)),
  };
  await gather(codes, coding, tag, segments, subjects, split);
  return texts.encode(codes);
}

export interface ShardEvents {
  onSubjects(count: number): void;
  onColumn(): void;
}

/** The second pass, for one shard: yields its file's bytes, holding its subjects and one column at a time. */
export async function* shardBytes(split: Split, shard: number, events: ShardEvents): AsyncIterable<Buffer> {
  const spilled = split.spill.read(shard);
  const subjects = await indexSubjects((await spilled.next()).value);
  events.onSubjects(subjects.index.size);

  const writer = new SectionWriter(SHARD_FORMAT);
  const { slots, keys, text } = subjects.index.arrays;
  const directory: ShardDirectory = {
    shard,
    shardCount: split.shardCount,
    slots: writer.add(slots),
    keys: writer.add(keys),
    text: writer.add(text),
    columns: [],
  };
  for (const tag of split.tags) {
    yield* writer.take();
    const { encoding, arrays } = await encodeTag(tag, (await spilled.next()).value, subjects, split);
    directory.columns.push({ name: tag.name, encoding, sections: arrays.map((array) => writer.add(array)) });
    events.onColumn();
  }
  writer.finish(directory);
  yield* writer.take();
}
