/** Tags, lists and opt-outs as they stood at each firing, by the versions that were then in force. */
import type { TagSetConfig } from '../../shared/config/change.ts';
import { shardsOf } from '../../shared/layout.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { makeLiveValues } from './live-values.ts';
import { joined } from './pattern-sql.ts';
import type { SourceTables } from './source-tables.ts';
import { type Span, startsMsOf } from './versions.ts';

/** Returns a table `(subject, value JSON)` of those with events whom the version has. With no tag, the value is true. */
function valuesTable(set: TagSetConfig, tag: string | undefined, tables: SourceTables): Promise<string> {
  const { store, layout } = tables;
  async function* rows(): AsyncIterable<object> {
    for (const shard of shardsOf(layout)) {
      const opened = await openTagShard(store, set.directory, shard);
      await opened.keepColumns(tag === undefined ? [] : [tag]);
      for await (const subjects of tables.subjectsOf(shard)) {
        for (const subject of subjects) {
          const row = opened.rowOf(toSubjectKey(subject));
          const value = row < 0 ? undefined : tag === undefined || opened.column(tag).valueAt(row);
          if (value !== undefined) yield { subject, value };
        }
      }
    }
  }
  return tables.onceBySubject(JSON.stringify([set.directory, tag]), (name) =>
    tables.workspace.loadRows(name, { subject: 'VARCHAR', value: 'JSON' }, rows()),
  );
}

/** Gathers what one query needs to know of its subjects, as columns to add to each row `f` of `fired`. */
export class SubjectFacts {
  /** The live tags that have been asked for, in order, once for each time. */
  readonly liveTagsAsked: string[] = [];
  private readonly rule: Span;
  private readonly tables: SourceTables;
  private readonly liveTables = new Map<string, string>();
  private readonly wanted = new Map<string, { column: string; sql(): Promise<string> }>();

  constructor(rule: Span, tables: SourceTables) {
    this.rule = rule;
    this.tables = tables;
  }

  /** A column of JSON, NULL where the subject lacks the tag. */
  tag(name: string): string {
    const { versions } = this.tables;
    const sets = versions.of('tag-set').filter(({ value }) => value.tags.some((tag) => tag.name === name));
    if (versions.of('live-tag', name).length === 0)
      return this.column(`tag ${name}`, () => this.byVersion(sets, name));
    this.liveTagsAsked.push(name);
    // A name may have been a loaded tag's at another time.
    return this.column(
      `tag ${name}`,
      async () =>
        `coalesce((SELECT value FROM ${await this.liveTable(name)} v WHERE v.firing = f.firing), ${await this.byVersion(sets, name)})`,
    );
  }

  /** Whether the archive cannot tell the value of one of these live tags. */
  lacksAnyOf(liveTags: readonly string[]): string {
    const lacks = (name: string): string =>
      this.column(
        `unknown ${name}`,
        async () => `f.firing IN (SELECT firing FROM ${await this.liveTable(name)} WHERE is_unknown)`,
      );
    return joined('OR', [...new Set(liveTags)].map(lacks));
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

  private async liveTable(tag: string): Promise<string> {
    const made = this.liveTables.get(tag);
    if (made !== undefined) return made;
    const name = `live_${this.liveTables.size}`;
    this.liveTables.set(tag, name);
    await makeLiveValues(name, tag, this.rule.from, this.tables);
    return name;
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
