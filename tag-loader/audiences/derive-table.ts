/**
 * Tag shards as two tables in DuckDB:
 *
 *     subjects     key │ text_key │ has_opted_out │ in_0 … │ tag_0 …   a row for each subject of any base
 *     tag_values   tag │ code │ number │ exact │ caseless │ address
 *
 * `in_N` says whether base N has the subject. A number tag is a DOUBLE, -Infinity if missing: NULLs make a scan
 * several times slower. Any other tag is a code, 0 if missing, with a row in `tag_values` for its text or for each
 * value of its list. The views of a text are the matcher's own, so the two cannot differ on case or addresses.
 * All sets are split by one hash, so they are joined here, a shard at a time, and no query joins them.
 */

import { setImmediate as yieldToEvents } from 'node:timers/promises';
import {
  BOOLEAN,
  DOUBLE,
  type DuckDBAppender,
  type DuckDBConnection,
  DuckDBDataChunk,
  type DuckDBType,
  type DuckDBValue,
  INTEGER,
  VARCHAR,
} from '@duckdb/node-api';
import type { OptOuts } from '../../shared/audiences/opt-outs.ts';
import type { TagSetConfig } from '../../shared/config/change.ts';
import { viewOf } from '../../shared/filter/value-test.ts';
import type { Json } from '../../shared/json.ts';
import { type ShardId, shardsOf } from '../../shared/layout.ts';
import { cutOf, type TableStorage } from '../../shared/storage/shard-files.ts';
import type { Store } from '../../shared/storage/store.ts';
import type { SubjectKey } from '../../shared/subject.ts';
import { type OpenTagShard, openTagShard } from '../../shared/tags/open-tag-shard.ts';

/** DuckDB's vector size. */
const CHUNK_ROWS = 2048;
/** Past this a dictionary starts again. A value then has several codes, which changes no answer. */
const MAX_REMEMBERED_VALUES = 2 ** 17;

export interface TableTag {
  name: string;
  set: TagSetConfig;
  isCoded: boolean;
}

export interface Contents {
  bases: readonly TagSetConfig[];
  tags: readonly TableTag[];
  optOuts: OptOuts | undefined;
}

export interface Shards extends TableStorage {
  /** Those whom the contents' `optOuts` name. */
  namedOptOuts?: ReadonlySet<SubjectKey>;
  signal: AbortSignal;
}

type Encoder = (value: Json | undefined) => number;

const asNumber: Encoder = (value) => (typeof value === 'number' ? value : -Infinity);

function dictionaryEncoder(tag: number, values: DuckDBAppender): Encoder {
  const codes = new Map<Json, number>();
  let lastCode = 0;
  return (value) => {
    if (value === undefined) return 0;
    const key = Array.isArray(value) ? JSON.stringify(value) : value;
    const known = codes.get(key);
    if (known !== undefined) return known;
    if (codes.size === MAX_REMEMBERED_VALUES) codes.clear();
    codes.set(key, ++lastCode);
    for (const item of Array.isArray(value) ? value : [value]) {
      values.appendInteger(tag);
      values.appendInteger(lastCode);
      values.appendDouble(typeof item === 'number' ? item : 0);
      const text = typeof item === 'string' ? item : '';
      // No block of addresses is a prefix of empty text.
      for (const view of ['exact', 'caseless', 'address'] as const)
        values.appendVarchar(viewOf(text, view) ?? '');
      values.endRow();
    }
    return lastCode;
  };
}

/** The sets may be cut for different counts. By the largest, no more of one is held at a time than one of its files. */
function finestShards({ bases, tags }: Contents, { firstShardCount }: TableStorage): ShardId[] {
  const sets = [...bases, ...tags.map(({ set }) => set)];
  const counts = sets.map(({ directory }) => cutOf(directory, { firstShardCount }).shardCount);
  return shardsOf({ firstShardCount, shardCount: Math.max(firstShardCount, ...counts) });
}

async function openShard(
  { bases, tags }: Contents,
  store: Store,
  shard: ShardId,
): Promise<Map<string, OpenTagShard>> {
  const opened = new Map<string, OpenTagShard>();
  for (const set of [...bases, ...tags.map((tag) => tag.set)]) {
    if (opened.has(set.directory)) continue;
    const rows = await openTagShard(store, set.directory, shard);
    await rows.keepColumns(tags.filter((tag) => tag.set.directory === set.directory).map(({ name }) => name));
    opened.set(set.directory, rows);
  }
  return opened;
}

async function openOptOuts(
  { optOuts }: Contents,
  { store, namedOptOuts }: Shards,
  shard: ShardId,
): Promise<(key: SubjectKey) => boolean> {
  const directory = optOuts?.listDirectory;
  const list = directory === undefined ? undefined : await openTagShard(store, directory, shard);
  return (key) => namedOptOuts?.has(key) || (list !== undefined && list.rowOf(key) >= 0);
}

/** The columns of `subjects` for one shard, a chunk at a time. */
function* chunksOf(
  contents: Contents,
  opened: Map<string, OpenTagShard>,
  encoders: Encoder[],
  hasOptedOut: (key: SubjectKey) => boolean,
): Iterable<DuckDBValue[][]> {
  const shards = [...opened.values()];
  const placeOf = ({ directory }: TagSetConfig): number => [...opened.keys()].indexOf(directory);
  const places = contents.tags.map(({ set }) => placeOf(set));
  for (let base = 0; base < contents.bases.length; base++) {
    const subjects = shards[base].index;
    const earlier = shards.slice(0, base);
    for (let next = 0; next < subjects.size; ) {
      const keys: SubjectKey[] = [];
      const ownRows: number[] = [];
      for (; next < subjects.size && keys.length < CHUNK_ROWS; next++) {
        const key = subjects.keyAt(next);
        if (earlier.some((shard) => shard.rowOf(key) >= 0)) continue;
        keys.push(key);
        ownRows.push(next);
      }
      if (keys.length === 0) continue;
      const rows = shards.map((shard, i) =>
        i === base ? ownRows : keys.map((key) => (i < base ? -1 : shard.rowOf(key))),
      );
      yield [
        keys.map((key) => (typeof key === 'number' ? key : null)),
        keys.map((key) => (typeof key === 'string' ? key : null)),
        keys.map(hasOptedOut),
        ...contents.bases.map((_, i) => rows[i].map((row) => row >= 0)),
        ...contents.tags.map(({ name }, i) => {
          const [column, encode] = [shards[places[i]].column(name), encoders[i]];
          return rows[places[i]].map((row) => encode(row < 0 ? undefined : column.valueAt(row)));
        }),
      ];
    }
  }
}

/** Holds one shard's subjects and the contents' columns in memory at a time. The bases are distinct. */
export async function deriveTables(
  connection: DuckDBConnection,
  contents: Contents,
  shards: Shards,
): Promise<void> {
  const columns: [string, DuckDBType][] = [
    ['key', DOUBLE],
    ['text_key', VARCHAR],
    ['has_opted_out', BOOLEAN],
    ...contents.bases.map((_, i): [string, DuckDBType] => [`in_${i}`, BOOLEAN]),
    ...contents.tags.map(({ isCoded }, i): [string, DuckDBType] => [`tag_${i}`, isCoded ? INTEGER : DOUBLE]),
  ];
  await connection.run(`
    CREATE TABLE subjects (${columns.map(([name, type]) => `${name} ${type}`)});
    CREATE TABLE tag_values (
      tag INTEGER, code INTEGER, number DOUBLE, exact VARCHAR, caseless VARCHAR, address VARCHAR);
    BEGIN`);
  const subjects = await connection.createAppender('subjects');
  const values = await connection.createAppender('tag_values');
  try {
    const encoders = contents.tags.map(({ isCoded }, i) =>
      isCoded ? dictionaryEncoder(i, values) : asNumber,
    );
    const chunk = DuckDBDataChunk.create(columns.map(([, type]) => type));
    for (const shard of finestShards(contents, shards)) {
      const opened = await openShard(contents, shards.store, shard);
      for (const vectors of chunksOf(
        contents,
        opened,
        encoders,
        await openOptOuts(contents, shards, shard),
      )) {
        chunk.reset();
        chunk.setColumns(vectors);
        subjects.appendDataChunk(chunk);
        // Jobs' heartbeats share this thread.
        await yieldToEvents();
        shards.signal.throwIfAborted();
      }
    }
  } finally {
    subjects.closeSync();
    values.closeSync();
  }
  await connection.run('COMMIT');
}
