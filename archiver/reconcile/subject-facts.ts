/** Tags, lists and opt-outs as they stood at each firing, read from the stored versions that were then in force. */
import type { TagSetConfig } from '../../shared/config/change.ts';
import { shardsOf } from '../../shared/layout.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { UnsupportedError } from './pattern-sql.ts';
import type { SourceTables } from './source-tables.ts';
import { startsMsOf } from './versions.ts';

/** Returns a table `(subject, value JSON)` of those with events whom the version has. With no tag, the value is true. */
function valuesTable(set: TagSetConfig, tag: string | undefined, tables: SourceTables): Promise<string> {
  const { workspace, store, layout } = tables;
  async function* rows(): AsyncIterable<object> {
    for (const shard of shardsOf(layout)) {
      const opened = await openTagShard(store, set.directory, shard);
      await opened.keepColumns(tag === undefined ? [] : [tag]);
      for await (const batch of workspace.batches<{ subject: string }>(
        `SELECT DISTINCT subject FROM events WHERE shard = ${shard.index}`,
      )) {
        for (const { subject } of batch) {
          const row = opened.rowOf(toSubjectKey(subject));
          const value = row < 0 ? undefined : tag === undefined || opened.column(tag).valueAt(row);
          if (value !== undefined) yield { subject, value };
        }
      }
    }
  }
  return tables.once(JSON.stringify([set.directory, tag]), (name) =>
    tables.workspace.loadRows(name, { subject: 'VARCHAR', value: 'JSON' }, rows()),
  );
}

/** Gathers what one query needs to know of its subjects, as columns to add to each firing `f`. */
export class SubjectFacts {
  private readonly tables: SourceTables;
  private readonly wanted = new Map<string, { column: string; sql(): Promise<string> }>();

  constructor(tables: SourceTables) {
    this.tables = tables;
  }

  /** A column of JSON, NULL where the subject lacks the tag. */
  tag(name: string): string {
    const { versions } = this.tables;
    if (versions.of('live-tag', name).length > 0)
      throw new UnsupportedError(
        'it reads a live tag, whose value depends on how far each source had been read',
      );
    const sets = versions.of('tag-set').filter(({ value }) => value.tags.some((tag) => tag.name === name));
    return this.column(`tag ${name}`, () => this.byVersion(sets, name));
  }

  isListed(directory: string): string {
    const sql = async (): Promise<string> =>
      `f.subject IN (SELECT subject FROM ${await valuesTable({ directory, tags: [] }, undefined, this.tables)})`;
    return this.column(`list ${directory}`, sql);
  }

  hasOptedOut(): string {
    const { tables } = this;
    const lists = tables.versions
      .of('opt-out-list')
      .map((version) => ({ ...version, value: { ...version.value, tags: [] } }));
    return this.column('opted out', async () => {
      const named = await tables.once('opt-outs', (name) => {
        const rows = tables.versions.of('opt-out').map(({ key, from, until }) => ({
          subject: key,
          from_ms: startsMsOf(tables.timelines, from),
          until_ms: startsMsOf(tables.timelines, until),
        }));
        return tables.workspace.loadRows(
          name,
          { subject: 'VARCHAR', from_ms: 'BIGINT[]', until_ms: 'BIGINT[]' },
          rows,
        );
      });
      return `(${await this.byVersion(lists, undefined)}) IS NOT NULL OR EXISTS (
        FROM ${named} n WHERE n.subject = f.subject AND fired_ms >= from_ms[f.shard + 1] AND fired_ms < until_ms[f.shard + 1])`;
    });
  }

  /** For a SELECT list, after a comma. */
  async columnsSql(): Promise<string> {
    const columns: string[] = [];
    for (const { column, sql } of this.wanted.values()) columns.push(`${await sql()} AS ${column}`);
    return columns.join(', ');
  }

  private column(key: string, sql: () => Promise<string>): string {
    const wanted = this.wanted.get(key) ?? { column: `fact_${this.wanted.size}`, sql };
    this.wanted.set(key, wanted);
    return wanted.column;
  }

  private async byVersion(
    sets: { from: number; until: number; value: TagSetConfig }[],
    tag: string | undefined,
  ): Promise<string> {
    const { tables } = this;
    const cases: string[] = [];
    for (const set of sets.filter((each) => tables.wasInForce(each))) {
      const values = await valuesTable(set.value, tag, tables);
      cases.push(
        `WHEN ${tables.during(set, 'fired_ms')} THEN (SELECT value FROM ${values} v WHERE v.subject = f.subject)`,
      );
    }
    return `CASE WHEN false THEN NULL::JSON ${cases.join(' ')} END`;
  }
}
