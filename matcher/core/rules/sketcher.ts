import type { SubjectKey } from '../../../shared/subject.ts';
import { codeAt } from '../../../shared/tags/packed-codes.ts';
import type { TagColumn, TagRows } from '../../../shared/tags/tag-shard.ts';
import { ROWS } from '../state/subject-rows.ts';
import type { SubjectTags } from './subject-tags.ts';
import { bucketOf, type TagSketch, UNKNOWN } from './tag-sketch.ts';

const { SKETCH_WORDS } = ROWS;

/** A column with wider codes has too many values to remember each one's bucket. */
const MAX_TABULATED_BITS = 14;
const NOT_YET = 255;

interface SketchedColumn {
  readonly position: number;
  readonly bounds: readonly number[];
  readonly column: TagColumn;
}

interface TabulatedColumn extends SketchedColumn, NonNullable<TagColumn['codes']> {
  readonly bucketOfCode: Uint8Array;
}

interface SketchedSet {
  readonly rows: TagRows;
  readonly tabulated: TabulatedColumn[];
  readonly others: SketchedColumn[];
}

const codes = new Int32Array(8 * SKETCH_WORDS);

/** Draws subjects' sketches from one shard's tags. */
export class Sketcher {
  readonly sketch: TagSketch;
  /** What every sketch starts as. */
  private readonly blank = new Int32Array(SKETCH_WORDS);
  private readonly sets: SketchedSet[] = [];
  private readonly byPosition: ReturnType<SubjectTags['loaded']>[] = [undefined];

  constructor(sketch: TagSketch, tags: SubjectTags) {
    this.sketch = sketch;
    put(this.blank, 0, 0, 1);
    for (const [index, { name, bounds }] of sketch.tags.entries()) {
      const position = index + 1;
      const loaded = tags.loaded(name);
      this.byPosition.push(loaded);
      if (loaded === undefined) {
        put(this.blank, 0, position, UNKNOWN);
        continue;
      }
      const { rows, column } = loaded;
      const set = this.sets.find((each) => each.rows === rows) ?? { rows, tabulated: [], others: [] };
      if (!this.sets.includes(set)) this.sets.push(set);
      if (column.codes === undefined || column.codes.bits > MAX_TABULATED_BITS) {
        set.others.push({ position, bounds, column });
        continue;
      }
      const { words, bits, meaning } = column.codes;
      const bucketOfCode = new Uint8Array(2 ** bits).fill(NOT_YET, 1);
      set.tabulated.push({ position, bounds, column, words, bits, meaning, bucketOfCode });
    }
  }

  /** NaN unless the tag is a loaded column, and the subject's value a number. */
  numberAt(position: number, subject: SubjectKey): number {
    const loaded = this.byPosition[position];
    const value = loaded?.column.valueAt(loaded.rows.rowOf(subject));
    return typeof value === 'number' ? value : Number.NaN;
  }

  draw(subject: SubjectKey, words: Int32Array, sketch: number): void {
    for (let word = 0; word < SKETCH_WORDS; word++) words[sketch + word] = this.blank[word];
    for (const { rows, tabulated, others } of this.sets) {
      const row = rows.rowOf(subject);
      // A missing tag's bucket is 0, which the blank has already.
      if (row < 0) continue;
      // Each column is a cache miss. With no branch between them, they overlap.
      for (let i = 0; i < tabulated.length; i++)
        codes[i] = codeAt(tabulated[i].words, tabulated[i].bits, row);
      for (let i = 0; i < tabulated.length; i++) {
        const { bucketOfCode, position, meaning, bounds } = tabulated[i];
        if (bucketOfCode[codes[i]] === NOT_YET) bucketOfCode[codes[i]] = bucketOf(meaning(codes[i]), bounds);
        put(words, sketch, position, bucketOfCode[codes[i]]);
      }
      for (const { position, bounds, column } of others)
        put(words, sketch, position, bucketOf(column.valueAt(row), bounds));
    }
  }
}

function put(words: Int32Array, sketch: number, position: number, bucket: number): void {
  words[sketch + (position >>> 3)] |= bucket << (4 * (position & 7));
}
