/** Config changes as versions, each in force from one change until another, and the times that this was in each shard. */
import type { Change, ConfigKind, ConfigOfKind } from '../../shared/config/change.ts';
import type { Timeline } from '../past-config.ts';

/** Later than any event. */
export const NEVER_MS = 2 ** 52;

export interface Span {
  from: number;
  until: number;
}

export type Version<Value> = Span & { key: string; value: Value; change: Change };

export class Versions {
  private readonly byKind = new Map<ConfigKind, Map<string, Version<unknown>[]>>();
  private readonly substituted: ReadonlySet<Change>;

  constructor(changes: readonly Change[], substituted: ReadonlySet<Change> = new Set()) {
    this.substituted = substituted;
    for (const change of changes) {
      const { kind, key, value, number } = change;
      const ofKind = this.byKind.get(kind) ?? new Map<string, Version<unknown>[]>();
      const versions = ofKind.get(key) ?? [];
      this.byKind.set(kind, ofKind.set(key, versions));
      const last = versions.at(-1);
      if (last?.until === Infinity) last.until = number;
      if (value !== null) versions.push({ key, value, change, from: number, until: Infinity });
    }
  }

  /** Of one entity, or of all of a kind. */
  of<Kind extends ConfigKind>(kind: Kind, key?: string): Version<ConfigOfKind[Kind]>[] {
    const ofKind = this.byKind.get(kind);
    const versions = key === undefined ? [...(ofKind?.values() ?? [])].flat() : (ofKind?.get(key) ?? []);
    return versions as Version<ConfigOfKind[Kind]>[];
  }

  /** Whether it stands in for a version whose table is no longer in storage. */
  isSubstitute({ change }: Version<unknown>): boolean {
    return this.substituted.has(change);
  }

  at<Kind extends ConfigKind>(kind: Kind, key: string, number: number): ConfigOfKind[Kind] | undefined {
    return this.of(kind, key).find(({ from, until }) => from <= number && number < until)?.value;
  }
}

export const startsMsOf = (timelines: readonly Timeline[], number: number): number[] =>
  timelines.map((timeline) => Math.min(NEVER_MS, timeline.startMsOf(number)));

/** SQL for the event time at which a change took effect in the shard of the row at hand. */
export function startSql(timelines: readonly Timeline[], number: number, shard = 'shard'): string {
  const startsMs = startsMsOf(timelines, number);
  return new Set(startsMs).size === 1 ? `${startsMs[0]}::BIGINT` : `([${startsMs}]::BIGINT[])[${shard} + 1]`;
}

export function duringSql(
  timelines: readonly Timeline[],
  { from, until }: Span,
  time: string,
  shard = 'shard',
): string {
  return `(${time} >= ${startSql(timelines, from, shard)} AND ${time} < ${startSql(timelines, until, shard)})`;
}
