import type { Layout } from '../../shared/layout.ts';
import type { Source } from '../../shared/model/source.ts';
import type { Store } from '../../shared/storage/store.ts';
import type { Timeline } from '../past-config.ts';
import type { Workspace } from '../workspace.ts';
import { duringSql, type Span, startSql, type Versions } from './versions.ts';

/** What reconciling one source works with. Its workspace has that source's `events`, numbered by `seq`. */
export class SourceTables {
  readonly workspace: Workspace;
  readonly store: Store;
  readonly versions: Versions;
  readonly layout: Layout;
  /** By shard of that layout. */
  readonly timelines: readonly Timeline[];
  readonly source: Source;
  private readonly made = new Map<string, Promise<string>>();

  constructor(
    parts: Pick<SourceTables, 'workspace' | 'store' | 'versions' | 'layout' | 'timelines' | 'source'>,
  ) {
    this.workspace = parts.workspace;
    this.store = parts.store;
    this.versions = parts.versions;
    this.layout = parts.layout;
    this.timelines = parts.timelines;
    this.source = parts.source;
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

  /** Makes a table once for all the subscriptions that need it, and returns its name. */
  once(key: string, make: (name: string) => Promise<void>): Promise<string> {
    const name = `made_${this.made.size}`;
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
