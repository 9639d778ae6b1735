import { InputError } from '../shared/input-error.ts';
import { type CountryPrefix, compileNationalizer } from '../shared/sources/country-prefix.ts';
import { MAX_KEYS } from '../shared/storage/key-index.ts';
import { shardOf, subjectOf, toSubjectKey } from '../shared/subject.ts';
import { keyAt } from '../shared/tables/key-cell.ts';
import { placeOf, type Table } from '../shared/tables/table.ts';
import { OpenBlock, type Spill } from './spill.ts';
import { LITERAL, MISSING, type TagValues } from './tag-values.ts';

const LINES_PER_UNIT = 2 ** 36;

/** Says where a row was in one number, which is all that is spilled of it. */
export class Places {
  readonly #units: string[] = [];

  firstOf(unit: string): number {
    if (this.#units.at(-1) !== unit) this.#units.push(unit);
    return (this.#units.length - 1) * LINES_PER_UNIT;
  }

  describe(place: number): string {
    return `${this.#units[Math.floor(place / LINES_PER_UNIT)]} ${place % LINES_PER_UNIT}`;
  }
}

export interface Split {
  key: string;
  countryPrefix?: CountryPrefix;
  tags: TagValues[];
  shardCount: number;
  spill: Spill;
  places: Places;
}

/** The first pass: reads the table once, and spills each row to its shard. */
export async function splitTable(
  table: Table,
  { key, countryPrefix, tags, shardCount, spill, places }: Split,
  onProgress: (fraction: number) => void,
): Promise<void> {
  const keyColumn = table.columns.indexOf(key);
  const nationalize =
    countryPrefix?.countryCode === undefined ? undefined : compileNationalizer(countryPrefix);
  const tagColumns = tags.map(({ name }) => table.columns.indexOf(name));
  const blocks = Array.from({ length: shardCount }, () => new OpenBlock(tags.length, shardCount));
  const rowCounts = new Uint32Array(shardCount);

  for await (const batch of table.batches()) {
    const firstPlace = places.firstOf(batch.unit);
    for (let i = 0; i < batch.rows.length; i++) {
      const written = keyAt(table, batch, i, keyColumn);
      const subject = nationalize ? toSubjectKey(nationalize(subjectOf(written))) : written;
      const shard = shardOf(subject, shardCount);
      if (++rowCounts[shard] > MAX_KEYS) {
        throw new InputError(`${placeOf(batch, i)} takes a shard past its limit of ${MAX_KEYS} rows`);
      }
      const block = blocks[shard];
      const row = batch.rows[i];
      for (let tag = 0; tag < tags.length; tag++) {
        const cell = row[tagColumns[tag]];
        const code = cell === null ? MISSING : tags[tag].codeOf(cell, batch, i);
        block.setCode(tag, code);
        if (cell !== null && code === LITERAL) block.addLiteral(tag, cell);
      }
      block.endRow(subject, firstPlace + batch.lines[i]);
      if (block.isFull) await spill.append(shard, block);
    }
    onProgress(batch.progress);
  }
  for (const [shard, block] of blocks.entries()) if (block.rows > 0) await spill.append(shard, block);
}
