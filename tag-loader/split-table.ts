import { InputError } from '../shared/input-error.ts';
import { type CountryPrefix, compileNationalizer } from '../shared/sources/country-prefix.ts';
import { MAX_KEYS } from '../shared/storage/key-index.ts';
import { type SubjectKey, shardOf, subjectOf, toSubjectKey } from '../shared/subject.ts';
import { keyAt } from '../shared/tables/key-cell.ts';
import type { ShortcutFor, Table } from '../shared/tables/table.ts';
import { LITERAL, MISSING } from './cell-code.ts';
import { rowShortcut } from './row-shortcut.ts';
import { OpenBlock, type Spill } from './spill.ts';
import type { TagValues } from './tag-values.ts';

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

/** The first pass: reads the table once, and spills each row to its shard. Returns how many there are. */
export async function splitTable(
  table: Table,
  { key, countryPrefix, tags, shardCount, spill, places }: Split,
  onProgress: (fraction: number) => void,
): Promise<number> {
  const keyColumn = table.columns.indexOf(key);
  const nationalize =
    countryPrefix?.countryCode === undefined ? undefined : compileNationalizer(countryPrefix);
  const tagColumns = tags.map(({ name }) => table.columns.indexOf(name));
  const blocks = Array.from({ length: shardCount }, () => new OpenBlock(tags.length, shardCount));
  const rowCounts = new Uint32Array(shardCount);
  const codes = new Uint32Array(tags.length);
  const subjectFor = (written: SubjectKey): SubjectKey =>
    nationalize ? toSubjectKey(nationalize(subjectOf(written))) : written;

  function addRow(subject: SubjectKey, shard: number, place: number): void {
    if (++rowCounts[shard] > MAX_KEYS) {
      throw new InputError(`${places.describe(place)} takes a shard past its limit of ${MAX_KEYS} rows`);
    }
    blocks[shard].addRow(subject, place, codes);
    if (blocks[shard].isFull) spill.append(shard, blocks[shard]);
  }

  const shortcutFor: ShortcutFor = ({ delimiter, unit }) => {
    // If digits name the key's column, a repeated header would pass for a row.
    if (tags.length !== table.columns.length - 1 || typeof toSubjectKey(key) === 'number') return undefined;
    const firstPlace = places.firstOf(unit);
    const onRow = (written: number, line: number): void => {
      const subject = subjectFor(written);
      addRow(subject, shardOf(subject, shardCount), firstPlace + line);
    };
    const takesPoint = table.numberOf('1.000') === 1;
    return rowShortcut({ delimiter, takesPoint, keyColumn, tags, codes, onRow });
  };

  for await (const batch of table.batches(shortcutFor)) {
    const firstPlace = places.firstOf(batch.unit);
    for (let i = 0; i < batch.rows.length; i++) {
      const subject = subjectFor(keyAt(table, batch, i, keyColumn));
      const shard = shardOf(subject, shardCount);
      const row = batch.rows[i];
      for (let tag = 0; tag < tags.length; tag++) {
        const cell = row[tagColumns[tag]];
        codes[tag] = cell === null ? MISSING : tags[tag].codeOf(cell, batch, i);
        if (cell !== null && codes[tag] === LITERAL) blocks[shard].addLiteral(tag, cell);
      }
      addRow(subject, shard, firstPlace + batch.lines[i]);
    }
    await spill.flush();
    onProgress(batch.progress);
  }
  for (const [shard, block] of blocks.entries()) if (block.rows > 0) spill.append(shard, block);
  await spill.flush();
  return rowCounts.reduce((sum, count) => sum + count, 0);
}
