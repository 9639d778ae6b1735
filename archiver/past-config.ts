/** The config as it was, and when each shard took each change. */

import type { Change, ConfigKind } from '../shared/config/change.ts';
import type { Queryable } from '../shared/database/database.ts';
import { type Layout, type ShardId, shardsOf } from '../shared/layout.ts';
import { hasSameSubjects } from '../shared/model/kept-state.ts';
import { unseal } from '../shared/sealing/seal.ts';
import { convertSecrets } from '../shared/sealing/secrets.ts';
import { latestStateOf, lineageOf } from './archive/positions.ts';
import type { StallState } from './archive/stall-follower.ts';

/** Every entity of the kinds that belong to no subscriber or scenario, and that any match may depend on. */
export const COMMON_KINDS = {
  source: true,
  cells: true,
  'tag-set': true,
  'live-tag': true,
  'opt-out': true,
  'opt-out-list': true,
} as const;

/** Every kept version of the entities that `keys` names by kind, in order. `true` is all of a kind. */
export async function selectChanges(
  db: Queryable,
  keys: Partial<Record<ConfigKind, readonly string[] | true>>,
): Promise<Change[]> {
  const entries = Object.entries(keys);
  const tests = entries.map(
    (_, index) => `(kind = $${2 * index + 1} AND coalesce(key = ANY($${2 * index + 2}), true))`,
  );
  const changes = await db.query<Change>(
    `SELECT number, kind, key, value FROM outbox WHERE ${tests.join(' OR ')} ORDER BY number`,
    entries.flatMap(([kind, named]) => [kind, named === true ? null : named]),
  );
  return changes.map((change) => convertSecrets(change, unseal));
}

function storedKeyOf({ kind, value }: Change): string | undefined {
  if (value === null) return undefined;
  if (kind === 'live-tag') return value.history?.directory;
  return kind === 'cells' ? value.file : 'directory' in value ? value.directory : undefined;
}

/**
 * Erasing a subject removes the old versions of tables. Each such change gets the next version that is still in
 * storage instead, or none. Returns those changes too.
 */
export async function withKeptVersions(
  db: Queryable,
  changes: readonly Change[],
): Promise<{ changes: Change[]; substituted: Set<Change> }> {
  const stored = await db.query<{ key: string }>(
    "SELECT key FROM stored_versions WHERE NOT (state = 'retired' AND may_hold_erased)",
  );
  const keys = new Set(stored.map(({ key }) => key));
  const nextValues = new Map<string, Change['value']>();
  const substituted = new Set<Change>();
  const kept = changes.toReversed().map((change) => {
    const [name, key] = [`${change.kind}/${change.key}`, storedKeyOf(change)];
    if (key === undefined || keys.has(key)) {
      nextValues.set(name, change.value);
      return change;
    }
    const value =
      change.kind === 'live-tag' ? { ...change.value, history: null } : (nextValues.get(name) ?? null);
    const substitute = { ...change, value } as Change;
    substituted.add(substitute);
    return substitute;
  });
  return { changes: kept.reverse(), substituted };
}

/** One source in one shard, and before that in the shard's ancestors. */
export class Timeline {
  /** The archive has all of the shard's events before this that were not late. 0 before the first. */
  readonly clockMs: number;
  readonly stall: StallState;
  private readonly switches: readonly { configNumber: number; clockMs: number }[];

  constructor(clockMs: number, stall: StallState, switches: Timeline['switches']) {
    this.clockMs = clockMs;
    this.stall = stall;
    this.switches = switches;
  }

  static async load(db: Queryable, sourceSerial: number, shard: ShardId): Promise<Timeline> {
    const { clocksMs, stalls } = await latestStateOf(db, shard);
    const lineage = lineageOf(shard);
    const switches = await db.query<{ configNumber: number; clockMs: number }>(
      `SELECT max(config_number) AS "configNumber", coalesce((clocks ->> $3)::bigint, 0) AS "clockMs"
       FROM unnest($1::integer[], $2::integer[]) AS lineage (shard_count, shard)
       JOIN archive_switches USING (shard_count, shard) GROUP BY 2 ORDER BY 1`,
      [lineage.map(({ shardCount }) => shardCount), lineage.map(({ index }) => index), String(sourceSerial)],
    );
    return new Timeline(clocksMs?.[sourceSerial] ?? 0, stalls?.[sourceSerial] ?? {}, switches);
  }

  /** The change applies to events and timers from this time on. Infinity if it has not reached the archive. */
  startMsOf(changeNumber: number): number {
    return this.switches.find(({ configNumber }) => configNumber >= changeNumber)?.clockMs ?? Infinity;
  }

  configNumberAt(timeMs: number): number {
    return this.switches.findLast(({ clockMs }) => clockMs <= timeMs)?.configNumber ?? 0;
  }
}

export function loadTimelines(db: Queryable, sourceSerial: number, layout: Layout): Promise<Timeline[]> {
  return Promise.all(shardsOf(layout).map((shard) => Timeline.load(db, sourceSerial, shard)));
}

/** Among one source's changes, the numbers of those after which an id may stand for someone else. */
export function renamingChanges(changes: readonly Change[]): number[] {
  const versions = changes.flatMap(({ kind, number, value }) =>
    kind === 'source' && value ? { number, ...value } : [],
  );
  return versions
    .filter(
      ({ serial, body }, index) =>
        versions[index - 1]?.serial === serial && !hasSameSubjects(versions[index - 1].body, body),
    )
    .map(({ number }) => number);
}

/**
 * When the shards last forgot a source's subjects, up to `throughMs`, because an edit changed whom an id stands
 * for. Earlier events say nothing of today's subjects. 0 if they never did.
 */
export async function subjectsSinceMs(
  db: Queryable,
  sourceId: string,
  timelines: readonly Timeline[],
  throughMs: number,
): Promise<number> {
  const startsMs = renamingChanges(await selectChanges(db, { source: [sourceId] })).flatMap((number) =>
    timelines.map((timeline) => timeline.startMsOf(number)),
  );
  return Math.max(0, ...startsMs.filter((startMs) => startMs <= throughMs));
}
