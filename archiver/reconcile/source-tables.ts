import type { LiveTagConfig } from '../../shared/config/change.ts';
import type { Layout, ShardId } from '../../shared/layout.ts';
import type { Source } from '../../shared/model/source.ts';
import type { Store } from '../../shared/storage/store.ts';
import type { Timeline } from '../past-config.ts';
import type { Workspace } from '../workspace.ts';
import { UnsupportedError } from './pattern-sql.ts';
import type { TagFeed } from './tag-feed.ts';
import { duringSql, type Span, startSql, type Version, type Versions } from './versions.ts';

/** What reconciling one source works with. For a piece, its workspace has the piece's `events`, numbered by `seq`. */
export class SourceTables {
  readonly workspace: Workspace;
  readonly store: Store;
  readonly versions: Versions;
  readonly layout: Layout;
  /** By shard of that layout. */
  readonly timelines: readonly Timeline[];
  readonly source: Source;
  readonly sourceSerial: number;
  readonly loadFeed: (id: string, serial: number) => Promise<TagFeed>;
  private feeds = new Map<number, TagFeed>();
  /** Set in a piece. */
  private whole: SourceTables | undefined;
  private readonly made = new Map<string, Promise<string>>();

  constructor(
    parts: Pick<
      SourceTables,
      'workspace' | 'store' | 'versions' | 'layout' | 'timelines' | 'source' | 'sourceSerial' | 'loadFeed'
    >,
  ) {
    this.workspace = parts.workspace;
    this.store = parts.store;
    this.versions = parts.versions;
    this.layout = parts.layout;
    this.timelines = parts.timelines;
    this.source = parts.source;
    this.sourceSerial = parts.sourceSerial;
    this.loadFeed = parts.loadFeed;
  }

  /** The same, with none of the tables that have been made. */
  forPiece(): SourceTables {
    const piece = new SourceTables(this);
    piece.feeds = this.feeds;
    piece.whole = this;
    return piece;
  }

  /** Call it when other events are loaded. */
  forgetMade(): void {
    this.made.clear();
  }

  start(changeNumber: number, shard?: string): string {
    return startSql(this.timelines, changeNumber, shard);
  }

  during(span: Span, time: string, shard?: string): string {
    return duringSql(this.timelines, span, time, shard);
  }

  /** Whether a version was in force at all while the archive was written. */
  wasInForce({ from, until }: Span): boolean {
    return this.timelines.some((timeline) => timeline.startMsOf(from) < timeline.startMsOf(until));
  }

  /** The source that this version of a live tag was kept from. */
  async feedOf({ from, value: { body } }: Version<LiveTagConfig>): Promise<TagFeed> {
    const serial = this.versions.of('source', body.source).find(({ until }) => until > from)?.value.serial;
    if (serial === undefined)
      throw new UnsupportedError('the source of a live tag that it read has been deleted');
    const feed = this.feeds.get(serial) ?? (await this.loadFeed(body.source, serial));
    this.feeds.set(serial, feed);
    return feed;
  }

  /** Those with events in any piece, in batches. No other query may run until the last. */
  async *subjectsOf({ index }: ShardId): AsyncIterable<string[]> {
    const query = `SELECT DISTINCT subject FROM main.events WHERE shard = ${index}`;
    for await (const rows of this.workspace.batches<{ subject: string }>(query))
      yield rows.map(({ subject }) => subject);
  }

  /** The same as `once` for a table with a column `subject`, which `make` fills for all pieces in one go. */
  onceBySubject(key: string, make: (name: string) => Promise<void>): Promise<string> {
    const { whole, workspace } = this;
    if (whole === undefined) return this.once(key, make);
    return this.once(key, async (name) =>
      workspace.run(
        `CREATE TABLE ${name} AS FROM ${await whole.once(key, make)} WHERE subject IN (SELECT subject FROM events)`,
      ),
    );
  }

  /** Makes a table once for all the subscriptions that need it, and returns its name. */
  once(key: string, make: (name: string) => Promise<void>): Promise<string> {
    const name = `${this.whole ? 'piece' : 'main'}.made_${this.made.size}`;
    if (!this.made.has(key))
      this.made.set(
        key,
        Promise.resolve()
          .then(() => make(name))
          .then(() => name),
      );
    return this.made.get(key) as Promise<string>;
  }
}
