import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import type { AudienceQuery } from '../../shared/audiences/query.ts';
import type { TagSetConfig } from '../../shared/config/change.ts';
import type { Test } from '../../shared/filter/value-test.ts';
import { subjectOf } from '../../shared/subject.ts';
import { itemTypeOf } from '../../shared/tags/tag-type.ts';
import { type Contents, deriveTables, type Shards } from './derive-table.ts';
import { expressionSql, joined, Parameters, valueSql } from './sql.ts';

/** Up to this many codes that pass, or that fail, are written into the query. A join is slower. */
const MAX_INLINE_CODES = 32;
const SETTINGS = { memory_limit: '1GB', autoinstall_known_extensions: 'false' };
const TEXT_VIEWS = { exact: 'exact', caseless: 'caseless', address: 'address' };

const distinct = (sets: TagSetConfig[]): TagSetConfig[] => [
  ...new Map(sets.map((set) => [set.directory, set])).values(),
];

function contentsFor(queries: readonly AudienceQuery[]): Contents {
  const wanted = new Set(queries.flatMap(({ tags }) => tags));
  const tags = distinct(queries.flatMap(({ sets }) => sets)).flatMap((set) =>
    set.tags
      .filter(({ name }) => wanted.has(name))
      .map(({ name, type }) => ({ name, set, isCoded: type !== 'number' })),
  );
  const optOuts = queries.find((query) => query.optOuts)?.optOuts;
  return { bases: distinct(queries.flatMap(({ among }) => among)), tags, optOuts };
}

/** The subjects and tags that some queries need, in a DuckDB file of their own. One call at a time. */
export class TagTable {
  readonly #folder: string;
  readonly #instance: DuckDBInstance;
  readonly #connection: DuckDBConnection;
  readonly #contents: Contents;

  private constructor(
    folder: string,
    instance: DuckDBInstance,
    connection: DuckDBConnection,
    contents: Contents,
  ) {
    this.#folder = folder;
    this.#instance = instance;
    this.#connection = connection;
    this.#contents = contents;
  }

  /** The queries must be of one config. */
  static async derive(
    queries: readonly AudienceQuery[],
    shards: Shards,
    scratchFolder: string,
  ): Promise<TagTable> {
    const folder = await mkdtemp(join(scratchFolder, 'table-'));
    const instance = await DuckDBInstance.create(join(folder, 'tags.duckdb'), SETTINGS);
    const table = new TagTable(folder, instance, await instance.connect(), contentsFor(queries));
    try {
      await deriveTables(table.#connection, table.#contents, shards);
    } catch (error) {
      await table.close();
      throw error;
    }
    return table;
  }

  canAnswer({ among, sets, tags, optOuts }: AudienceQuery): boolean {
    if (optOuts && !isDeepStrictEqual(optOuts, this.#contents.optOuts)) return false;
    const hasTag = (tag: string): boolean =>
      this.#contents.tags.some(
        ({ name, set }) => name === tag && sets.some(({ directory }) => directory === set.directory),
      );
    return among.every((set) => this.#baseOf(set) >= 0) && tags.every(hasTag);
  }

  /** Their sizes, in one scan. */
  async count(queries: readonly AudienceQuery[]): Promise<number[]> {
    const parameters = new Parameters();
    const counts: string[] = [];
    for (const query of queries)
      counts.push(
        `count_if(${await this.#where(query, parameters)}${query.optOuts ? ' AND NOT has_opted_out' : ''})`,
      );
    const [row] = await this.#rows(`SELECT ${counts} FROM subjects`, parameters);
    return row.map(Number);
  }

  /** With those who have opted out, in an order that depends on the members alone. */
  async *members(query: AudienceQuery): AsyncIterable<string[]> {
    const parameters = new Parameters();
    const sql = `SELECT key, text_key FROM subjects WHERE ${await this.#where(query, parameters)} ORDER BY ALL`;
    let [missing] = await this.count([{ ...query, optOuts: undefined }]);
    const result = await this.#connection.stream(sql, parameters.values, parameters.types);
    for await (const rows of result.yieldRows()) {
      yield rows.map(([key, text]) => subjectOf(typeof key === 'number' ? key : String(text)));
      missing -= rows.length;
    }
    // A stream that is interrupted can end as if it were complete.
    if (missing !== 0) throw new Error('the list of members was cut short');
  }

  /** Makes the call under way reject. */
  interrupt(): void {
    this.#connection.interrupt();
  }

  async close(): Promise<void> {
    this.#connection.closeSync();
    this.#instance.closeSync();
    await rm(this.#folder, { recursive: true, force: true });
  }

  #baseOf(set: TagSetConfig): number {
    return this.#contents.bases.findIndex(({ directory }) => directory === set.directory);
  }

  async #rows(sql: string, { values, types }: Parameters): Promise<unknown[][]> {
    return (await this.#connection.runAndReadAll(sql, values, types)).getRows();
  }

  async #where({ filter, among }: AudienceQuery, parameters: Parameters): Promise<string> {
    const isEveryRow = among.length === this.#contents.bases.length;
    const parts = isEveryRow
      ? []
      : [
          joined(
            'OR',
            among.map((set) => `in_${this.#baseOf(set)}`),
          ),
        ];
    for (const pattern of filter.patterns) {
      parts.push(
        await expressionSql(pattern, ({ path }, tests) =>
          this.#someValue(path.slice(1).join('.'), tests, parameters),
        ),
      );
    }
    return joined('AND', parts);
  }

  async #someValue(tag: string, tests: readonly Test[], parameters: Parameters): Promise<string> {
    const index = this.#contents.tags.findIndex(({ name }) => name === tag);
    const { set, isCoded } = this.#contents.tags[index];
    const column = `tag_${index}`;
    if (!isCoded)
      return `(${column} > '-inf'::DOUBLE AND ${valueSql(tests, { number: column }, parameters)})`;
    if (tests.some(({ kind }) => kind === 'exists')) return `(${column} <> 0)`;

    const hasNumbers = set.tags.some(({ name, type }) => name === tag && itemTypeOf(type) === 'number');
    const codesSql = (bound: Parameters, passing: boolean): string => {
      const passes = valueSql(tests, hasNumbers ? { number: 'number' } : TEXT_VIEWS, bound);
      const choice = passing ? `AND ${passes}` : `GROUP BY code HAVING NOT bool_or(${passes})`;
      return `SELECT code FROM tag_values WHERE tag = ${index} ${choice}`;
    };
    for (const passing of [true, false]) {
      const own = new Parameters();
      const codes = await this.#rows(`${codesSql(own, passing)} LIMIT ${MAX_INLINE_CODES + 1}`, own);
      if (codes.length > MAX_INLINE_CODES) continue;
      const isAmong = joined(
        'OR',
        [...codes, ...(passing ? [] : [0])].map((code) => `(${column} = ${code})`),
      );
      return passing ? isAmong : `(NOT ${isAmong})`;
    }
    return `(${column} IN (${codesSql(parameters, true)}))`;
  }
}
