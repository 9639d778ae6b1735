/**
 * Computes matches again from the archive, in SQL that shares no code with the core, and compares them with what
 * subscribers' topics received. Nothing in this folder may import the core's rules, filters or geometry.
 */

import { auditHashesOf } from '../../shared/audit/audit.ts';
import { ownedKey } from '../../shared/config/change.ts';
import { readLayout } from '../../shared/database/cluster.ts';
import { inTransaction, type Queryable } from '../../shared/database/database.ts';
import type { Difference, Reconciliation } from '../../shared/inquiries/answers.ts';
import { shardsOf } from '../../shared/layout.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { HOUR_MS, isoOf } from '../../shared/time/calendar.ts';
import { archivedTopicsOf } from '../archive/delivered.ts';
import { oldestEventHour } from '../archive/files.ts';
import { eventsWholeFromMs, matchesAgedOutBeforeMs } from '../archive/gaps.ts';
import { latestStateOf } from '../archive/positions.ts';
import type { ShardFollowerState } from '../archive/shard-follower.ts';
import { type InquiryContext, requireCaughtUp } from '../context.ts';
import { lockDifferences } from '../erased.ts';
import { withFellowUsers } from '../fence-uses.ts';
import {
  COMMON_KINDS,
  loadTimelines,
  selectChanges,
  subjectsSinceMs,
  withKeptVersions,
} from '../past-config.ts';
import { Workspace } from '../workspace.ts';
import { judgeGroup, type Verdict } from './judge-group.ts';
import { LIVE_MACROS } from './live-values.ts';
import { PATTERN_MACROS, UnsupportedError } from './pattern-sql.ts';
import { GEOMETRY_MACROS } from './places.ts';
import { groupByReach, type Job, type Params, type Plan, planOf, type Wanted } from './plan.ts';
import { SourceTables } from './source-tables.ts';
import { loadTagFeed, type TagFeed } from './tag-feed.ts';
import { Versions } from './versions.ts';

/** For matches that were on their way when the clocks were read. */
const DELIVERY_WAIT_MS = 1500;
const MAX_DIFFERENCES_KEPT = 100_000;

type Counts = Pick<Reconciliation, 'agreed' | 'missing' | 'extra' | 'excused' | 'undecided'>;

interface Findings extends Pick<Reconciliation, 'subscriptions' | 'skipped'> {
  differences: Difference[];
}

function withAgreement(counts: Counts): Counts & { agreement: number | null } {
  const judged = counts.agreed + counts.missing + counts.extra;
  return { ...counts, agreement: judged === 0 ? null : counts.agreed / judged };
}

/** What the shards' logs hold now. Without live tags, no match waits, and it is not needed. */
async function readShardStates(context: InquiryContext): Promise<ShardFollowerState[]> {
  const { db } = context;
  if ((await db.query('SELECT FROM live_tags LIMIT 1')).length === 0) return [];
  await requireCaughtUp(context, [], 'long');
  return Promise.all(shardsOf(await readLayout(db)).map((shard) => latestStateOf(db, shard)));
}

async function loadVersions(db: Queryable, wanted: readonly Wanted[]): Promise<Versions> {
  const subscription = wanted.map(({ subscriber, id }) => ownedKey(subscriber, id));
  // Only the fences that they name, since one can take many megabytes.
  const fence = new Versions(await selectChanges(db, { subscription }))
    .of('subscription')
    .flatMap(({ value }) => (value.body.params.fences ?? []).map((id) => ownedKey(value.subscriber, id)));
  const kinds = { ...COMMON_KINDS, scenario: true, subscriber: true, audience: true } as const;
  const { changes, substituted } = await withKeptVersions(
    db,
    await withFellowUsers(db, await selectChanges(db, { ...kinds, fence, subscription })),
  );
  return new Versions(changes, substituted);
}

function addVerdict(findings: Findings, { wanted, fromMs, toMs }: Plan, verdict: Verdict): void {
  const { subscriber, id } = wanted;
  if ('skippedFor' in verdict) {
    findings.skipped.push({ subscriber, id, reason: verdict.skippedFor });
    return;
  }
  const { differences, ...counts } = verdict;
  findings.subscriptions.push({
    subscriber,
    id,
    from: isoOf(fromMs),
    to: isoOf(toMs),
    ...withAgreement(counts),
  });
  const room = MAX_DIFFERENCES_KEPT - findings.differences.length;
  findings.differences.push(
    ...differences.slice(0, room).map((each) => ({ subscriber, subscription: id, ...each })),
  );
}

async function reconcileSource(
  sourceId: string,
  wanted: readonly Wanted[],
  { findings, ...job }: Job & { findings: Findings },
  context: InquiryContext,
): Promise<void> {
  const { db, store } = context;
  const { params } = job;
  // For each source anew, since an erasure may have removed a table meanwhile.
  const versions = await loadVersions(db, wanted);
  const { serial: sourceSerial, body: source } = versions.of('source', sourceId).at(-1)?.value ?? {};
  const skip = (some: readonly Wanted[], reason: string): void => {
    for (const { subscriber, id } of some) findings.skipped.push({ subscriber, id, reason });
  };
  if (sourceSerial === undefined || source === undefined) return skip(wanted, 'it has been deleted');
  const layout = await readLayout(db);
  const timelines = await loadTimelines(db, sourceSerial, layout);
  const toMs = Math.min(
    params.toMs ?? Infinity,
    params.clocksMs[sourceSerial] ?? 0,
    ...timelines.map(({ clockMs }) => clockMs),
  );
  if (toMs === 0) return skip(wanted, 'the archive has no event of its source');
  if (toMs <= (params.fromMs ?? 0)) return skip(wanted, `its source's clock has come only to ${isoOf(toMs)}`);
  const gaps = {
    eventsFromMs: await eventsWholeFromMs(db, sourceSerial),
    // What a topic lost before it was archived may not have reached its subscriber either, and stays a difference.
    matchesFromMs: await matchesAgedOutBeforeMs(db, sourceSerial),
  };
  const subjectsFromMs = await subjectsSinceMs(db, sourceId, timelines, toMs - 1);
  const fromMs = Math.min(toMs, HOUR_MS * ((await oldestEventHour(db, sourceSerial)) ?? Infinity));

  await Workspace.use(context, async (workspace) => {
    const reader = { versions, layout, sourceSerial, timelines };
    const loadFeed = (id: string, serial: number): Promise<TagFeed> =>
      loadTagFeed(db, reader, { id, serial });
    const tables = new SourceTables({ ...reader, workspace, store, source, loadFeed });
    const archived = { context, tables, fromMs, toMs, subjectsFromMs };
    await workspace.run(PATTERN_MACROS + GEOMETRY_MACROS + LIVE_MACROS);
    const plans: Plan[] = [];
    for (const each of wanted) {
      try {
        plans.push(await planOf(each, sourceId, { job, gaps, archived }));
      } catch (error) {
        if (!(error instanceof UnsupportedError)) throw error;
        skip([each], error.message);
      }
    }
    for (const group of groupByReach(plans, archived)) {
      tables.forgetMade();
      await judgeGroup(group, gaps, archived, (plan, verdict) => addVerdict(findings, plan, verdict));
    }
  });
}

async function storeDifferences(differences: readonly Difference[], context: InquiryContext): Promise<void> {
  const { db, inquiryId } = context;
  const hashes = await auditHashesOf(
    db,
    differences.map(({ subject }) => subject),
  );
  await inTransaction(db, async (tx) => {
    await lockDifferences(tx);
    const erased = await auditHashesOf(tx, (await context.erasedSubjects?.(tx)) ?? []);
    await tx.query('DELETE FROM reconciliation_differences WHERE reconciliation = $1', [inquiryId]);
    await tx.query(
      `INSERT INTO reconciliation_differences
       SELECT $1, number, subject_hash, difference FROM unnest($2::text[], $3::json[]) WITH ORDINALITY AS found (subject_hash, difference, number)
       WHERE subject_hash <> ALL($4)`,
      [inquiryId, hashes, differences.map((each) => JSON.stringify(each)), erased],
    );
  });
}

export async function reconcile(params: Params, context: InquiryContext): Promise<Reconciliation> {
  const { db, signal } = context;
  const shardStates = await readShardStates(context);
  await sleep(DELIVERY_WAIT_MS, signal);
  await requireCaughtUp(context, await archivedTopicsOf(db), 'long');

  const keys = params.subscriptions.map(({ subscriber, id }) => ownedKey(subscriber, id));
  const versions = new Versions(await selectChanges(db, { scenario: true, subscription: keys }));
  const bySource = new Map<string, Wanted[]>();
  for (const [index, wanted] of params.subscriptions.entries()) {
    const scenario = versions.of('subscription', keys[index]).at(-1)?.value.body.scenario;
    const source = versions.of('scenario', scenario ?? '').at(-1)?.value.body.source ?? '';
    bySource.set(source, [...(bySource.get(source) ?? []), wanted]);
  }
  const findings: Findings = { subscriptions: [], skipped: [], differences: [] };
  for (const [source, wanted] of bySource)
    await reconcileSource(source, wanted, { params, shardStates, findings }, context);

  const { differences, subscriptions, skipped } = findings;
  const places = new Map(
    [...bySource.values()].flat().map(({ subscriber, id }, place) => [ownedKey(subscriber, id), place]),
  );
  const placeOf = ({ subscriber, id }: Wanted): number => places.get(ownedKey(subscriber, id)) ?? 0;
  for (const list of [subscriptions, skipped]) list.sort((a, b) => placeOf(a) - placeOf(b));
  await storeDifferences(differences, context);
  const sum = (count: keyof Counts): number =>
    subscriptions.reduce((total, each) => total + (each[count] ?? 0), 0);
  return {
    ...withAgreement({
      agreed: sum('agreed'),
      missing: sum('missing'),
      extra: sum('extra'),
      excused: sum('excused'),
      undecided: sum('undecided'),
    }),
    subscriptions,
    skipped,
  };
}
