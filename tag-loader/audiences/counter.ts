import { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import type { Redis } from 'ioredis';
import type { Logger } from 'pino';
import { encodeMembers, memberFile } from '../../shared/audiences/member-file.ts';
import { loadOptOuts, type OptOuts } from '../../shared/audiences/opt-outs.ts';
import { type AudienceQuery, loadTagsInForce, queryOf } from '../../shared/audiences/query.ts';
import { selectAudiences } from '../../shared/audiences/rows.ts';
import { cachedTallies, cacheTallies, type Tally } from '../../shared/audiences/tally.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import { readLayout } from '../../shared/database/cluster.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { type Database, DatabaseUnavailableError, inSnapshot } from '../../shared/database/database.ts';
import type { Grants } from '../../shared/model/subscriber.ts';
import type { Store } from '../../shared/storage/store.ts';
import { type SubjectKey, toSubjectKey } from '../../shared/subject.ts';
import { TagTable } from './tag-table.ts';

/** Audiences that are counted in one scan. */
const BATCH_AUDIENCES = 40;
const RETRY_AFTER_MS = 60_000;
const KEEP_IDLE_TABLE_MS = 60_000;

export interface CounterContext {
  db: Database;
  redis: Redis;
  store: Store;
  scratchFolder: string;
  log: Logger;
  signal: AbortSignal;
}

/** One query, and the audiences whose tally does not answer it yet. */
interface Task {
  query: AudienceQuery;
  serials: number[];
  /** Someone has no size at all to look at meanwhile. */
  isUrgent: boolean;
}

/** Brings sizes and lists of members up to date in small steps, so that a new audience overtakes a long refresh. */
export class AudienceCounter {
  readonly #context: CounterContext;
  #configNumber = -1;
  /**
   * Kept until every size has been counted under them, or a stream of opt-outs would let no refresh finish.
   * `areOutdated` asks for another round after that.
   */
  #optOuts: { inForce?: OptOuts; named: ReadonlySet<SubjectKey>; areOutdated: boolean } = {
    named: new Set(),
    areOutdated: false,
  };
  /** By the basis of its size, for every audience that has a query. */
  #tasks = new Map<string, Task>();
  /** The same, by the basis of its members. */
  #tasksOfMembers = new Map<string, Task>();
  readonly #failedAtMs = new Map<string, number>();
  #table: TagTable | undefined;
  #listTable: TagTable | undefined;
  #lastWorkMs = 0;
  #nextPlanMs = 0;

  constructor(context: CounterContext) {
    this.#context = context;
  }

  /** Returns whether there was anything to do. */
  async step(): Promise<boolean> {
    const { db } = this.#context;
    const exports = await db.query<{ basis: string }>(
      "SELECT basis FROM audience_exports WHERE state = 'wanted' ORDER BY asked_at",
    );
    const isRoundDue = this.#optOuts.areOutdated && !this.#isRefreshing();
    if (Date.now() >= this.#nextPlanMs && (isRoundDue || (await lastChangeNumber(db)) !== this.#configNumber))
      await this.#plan();
    for (const [basis, atMs] of this.#failedAtMs)
      if (Date.now() - atMs > RETRY_AFTER_MS) this.#failedAtMs.delete(basis);
    const isDue = ({ query }: Task): boolean => !this.#failedAtMs.has(query.basis);
    const wanted = exports.flatMap(({ basis }) => this.#tasksOfMembers.get(basis) ?? []).filter(isDue);
    const stale = [...this.#tasks.values()]
      .filter((task) => task.serials.length > 0 && isDue(task))
      .sort((a, b) => Number(b.isUrgent) - Number(a.isUrgent));
    const pending = [...wanted, ...stale].map(({ query }) => query);

    if (pending.length === 0) {
      if (Date.now() - this.#lastWorkMs > KEEP_IDLE_TABLE_MS) await this.close();
      return false;
    }
    // One of each, so that neither can keep the other waiting.
    if (wanted.length > 0)
      await this.#attempt(wanted.slice(0, 1), ([task]) => this.#export(task.query, pending));
    if (stale.length > 0) {
      const batch = stale[0].query.isList ? [stale[0]] : stale.filter(({ query }) => !query.isList);
      await this.#attempt(batch.slice(0, BATCH_AUDIENCES), (tasks) => this.#count(tasks, pending));
    }
    this.#lastWorkMs = Date.now();
    return true;
  }

  interrupt(): void {
    for (const table of [this.#table, this.#listTable]) table?.interrupt();
  }

  async close(): Promise<void> {
    const tables = [this.#table, this.#listTable];
    this.#table = this.#listTable = undefined;
    for (const table of tables) await table?.close();
  }

  #isRefreshing(): boolean {
    return [...this.#tasks.values()].some(
      ({ query, serials }) => serials.length > 0 && !this.#failedAtMs.has(query.basis),
    );
  }

  async #followOptOuts(tx: Queryable): Promise<void> {
    const inForce = await loadOptOuts(tx);
    const hasChanged = !isDeepStrictEqual(inForce, this.#optOuts.inForce);
    // A list that has been replaced may be gone from storage.
    const isSameList = inForce?.listDirectory === this.#optOuts.inForce?.listDirectory;
    if (!hasChanged || (isSameList && this.#isRefreshing())) {
      this.#optOuts.areOutdated = hasChanged;
      return;
    }
    const rows = await tx.query<{ subject: string }>('SELECT subject FROM opt_outs');
    this.#optOuts = {
      inForce,
      named: new Set(rows.map(({ subject }) => toSubjectKey(subject))),
      areOutdated: false,
    };
  }

  async #plan(): Promise<void> {
    const startMs = Date.now();
    const config = await inSnapshot(this.#context.db, async (tx) => {
      await this.#followOptOuts(tx);
      return {
        number: await lastChangeNumber(tx),
        tags: await loadTagsInForce(tx),
        audiences: await selectAudiences(tx, 'true ORDER BY tally_change, serial'),
        owners: await tx.query<{ id: string; grants: Grants }>(
          'SELECT id, grants FROM subscribers WHERE id IN (SELECT subscriber FROM audiences)',
        ),
      };
    });
    const grantsOf = new Map(config.owners.map(({ id, grants }) => [id, grants]));
    const tasks = new Map<string, Task>();
    for (const audience of config.audiences) {
      const query = queryOf(
        audience,
        grantsOf.get(audience.subscriber) as Grants,
        config.tags,
        this.#optOuts.inForce,
      );
      if ('reason' in query) continue;
      const task = tasks.get(query.sizeBasis) ?? { query, serials: [], isUrgent: false };
      tasks.set(query.sizeBasis, task);
      const isKnown = query.listLength !== undefined && query.optOuts === undefined;
      if (isKnown || audience.tally?.basis === query.sizeBasis) continue;
      task.serials.push(audience.serial);
      task.isUrgent ||= audience.tally?.question !== query.question;
    }
    this.#tasks = tasks;
    this.#tasksOfMembers = new Map([...tasks.values()].map((task) => [task.query.basis, task]));
    this.#configNumber = config.number;
    // However fast the config changes, planning takes at most a fifth of the time.
    this.#nextPlanMs = Date.now() + 4 * (Date.now() - startMs);
  }

  /** A query that DuckDB cannot run is set aside alone, and holds up no other. */
  async #attempt(tasks: Task[], work: (tasks: Task[]) => Promise<void>): Promise<void> {
    try {
      await work(tasks);
    } catch (error) {
      if (this.#context.signal.aborted || error instanceof DatabaseUnavailableError) throw error;
      if (tasks.length > 1 && this.#table !== undefined) {
        for (const task of tasks) await this.#attempt([task], work);
        return;
      }
      this.#context.log.error({ err: error }, 'could not count or list an audience');
      for (const { query } of tasks) this.#failedAtMs.set(query.basis, Date.now());
    }
  }

  /** Filters share a table, made for all that is pending. A list has one of its own, with only its subjects. */
  async #tableFor(queries: AudienceQuery[], pending: AudienceQuery[]): Promise<TagTable> {
    const { db, store, signal, scratchFolder } = this.#context;
    const { isList } = queries[0];
    const old = isList ? this.#listTable : this.#table;
    if (old && queries.every((query) => old.canAnswer(query))) return old;
    const keep = (table: TagTable | undefined): void => {
      if (isList) this.#listTable = table;
      else this.#table = table;
    };
    keep(undefined);
    await old?.close();
    const served = isList ? queries : pending.filter((query) => !query.isList);
    const { firstShardCount } = await readLayout(db);
    const table = await TagTable.derive(
      served,
      { store, signal, firstShardCount, namedOptOuts: this.#optOuts.named },
      scratchFolder,
    );
    keep(table);
    return table;
  }

  async #count(tasks: Task[], pending: AudienceQuery[]): Promise<void> {
    const { db, redis } = this.#context;
    const tallies = await cachedTallies(
      redis,
      tasks.map(({ query }) => query.sizeBasis),
    );
    const unknown = tasks.map(({ query }) => query).filter(({ sizeBasis }) => !tallies.has(sizeBasis));
    if (unknown.length > 0) {
      const sizes = await (await this.#tableFor(unknown, pending)).count(unknown);
      const countedAt = new Date().toISOString();
      const counted = unknown.map(
        ({ question, sizeBasis: basis }, i): Tally => ({ question, basis, size: sizes[i], countedAt }),
      );
      for (const tally of counted) tallies.set(tally.basis, tally);
      await cacheTallies(redis, counted);
    }
    const rows = tasks.flatMap(({ query, serials }) =>
      serials.map((serial) => ({ serial, tally: tallies.get(query.sizeBasis) })),
    );
    // A loader that was frozen must not put an older count over a newer one.
    await db.query(
      `UPDATE audiences SET tally = counted.tally, tally_change = $2
       FROM json_to_recordset($1) AS counted (serial bigint, tally json)
       WHERE audiences.serial = counted.serial AND tally_change <= $2`,
      [JSON.stringify(rows), this.#configNumber],
    );
    for (const task of tasks) task.serials = [];
  }

  async #export(query: AudienceQuery, pending: AudienceQuery[]): Promise<void> {
    const { db, store } = this.#context;
    const members = (await this.#tableFor([query], pending)).members(query);
    await store.put(memberFile(query.basis), Readable.from(encodeMembers(members), { objectMode: false }));
    await db.query(
      `INSERT INTO audience_exports (basis, state) VALUES ($1, 'ready')
       ON CONFLICT (basis) DO UPDATE SET state = 'ready', asked_at = now()`,
      [query.basis],
    );
  }
}
