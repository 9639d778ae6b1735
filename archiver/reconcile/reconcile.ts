/**
 * Computes matches again from the archive, in SQL that shares no code with the core, and compares them with what
 * subscribers' topics received. Nothing in this folder may import the core's rules, filters or geometry.
 */

import { auditHashesOf } from '../../shared/audit/audit.ts';
import { ownedKey } from '../../shared/config/change.ts';
import { readLayout } from '../../shared/database/cluster.ts';
import type { Difference, Reconciliation } from '../../shared/inquiries/answers.ts';
import type { Inquiries } from '../../shared/inquiries/inquiry.ts';
import { shardsOf } from '../../shared/layout.ts';
import { READING_LIFETIME_MS } from '../../shared/model/lifetimes.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { HOUR_MS, isoOf } from '../../shared/time/calendar.ts';
import { archivedTopicsOf } from '../archive/delivered.ts';
import { filesToRead } from '../archive/files.ts';
import { eventsWholeFromMs, matchesAgedOutBeforeMs } from '../archive/gaps.ts';
import { latestStateOf } from '../archive/positions.ts';
import type { ShardFollowerState } from '../archive/shard-follower.ts';
import { type InquiryContext, requireCaughtUp } from '../context.ts';
import { comparesReadings, decidableFromMs } from '../decidable.ts';
import {
  COMMON_KINDS,
  loadTimelines,
  selectChanges,
  subjectsSinceMs,
  withKeptVersions,
} from '../past-config.ts';
import { literal, Workspace } from '../workspace.ts';
import { compare } from './compare.ts';
import { computeExpected, liveTagsOf } from './expected.ts';
import { seenSql } from './firings.ts';
import { LIVE_MACROS } from './live-values.ts';
import { PATTERN_MACROS, UnsupportedError } from './pattern-sql.ts';
import { GEOMETRY_MACROS } from './places.ts';
import { type RuleVersion, ruleVersionsOf } from './rules.ts';
import { SourceTables } from './source-tables.ts';
import { loadEvents, loadTagFeed, type TagFeed } from './tag-feed.ts';
import { startsMsOf, Versions } from './versions.ts';

/** For matches that were on their way when the clocks were read. */
const DELIVERY_WAIT_MS = 1500;
const MAX_DIFFERENCES_KEPT = 100_000;

type Params = Inquiries['reconciliation']['params'];
type Wanted = Params['subscriptions'][number];
type Counts = Pick<Reconciliation, 'agreed' | 'missing' | 'extra' | 'excused' | 'undecided'>;

interface Findings extends Pick<Reconciliation, 'subscriptions' | 'skipped'> {
  differences: Difference[];
}

interface Job {
  params: Params;
  versions: Versions;
  /** From before the wait for deliveries. */
  shardStates: readonly ShardFollowerState[];
  findings: Findings;
}

function withAgreement(counts: Counts): Counts & { agreement: number | null } {
  const judged = counts.agreed + counts.missing + counts.extra;
  return { ...counts, agreement: judged === 0 ? null : counts.agreed / judged };
}

/** From when the archive has all that decides the rules' matches, given from when it has every event and match. */
function judgedFromMs(
  rules: readonly RuleVersion[],
  { eventsFromMs, matchesFromMs }: { eventsFromMs?: number; matchesFromMs?: number },
  { versions, timelines, source: { timeZone } }: SourceTables,
): number {
  const limitsMs = rules.flatMap(({ scenario, subscription: { subscriber, body } }) => {
    const fences = (body.params.fences ?? []).flatMap((id) =>
      versions.of('fence', ownedKey(subscriber, id)).map(({ value }) => value),
    );
    const trigger = { scenario: scenario.body, params: body.params, fences, timeZone };
    const byEventsMs = eventsFromMs === undefined ? 0 : decidableFromMs(trigger, eventsFromMs);
    // A match that the archive has lost may have begun a cooldown.
    const beganMs = Math.min(...startsMsOf(timelines, rules[0].from));
    const cooldownMs = body.oncePerSubject ? Infinity : 1000 * body.cooldownSeconds;
    return [
      byEventsMs,
      matchesFromMs !== undefined && beganMs < matchesFromMs ? matchesFromMs + cooldownMs : 0,
    ];
  });
  return limitsMs.reduce((latest, each) => Math.max(latest, each), 0);
}

/** A first reading in an archive that lacks earlier ones may or may not be a change, or a crossing. */
async function dropUndecidable(rule: RuleVersion, eventsFromMs: number, tables: SourceTables): Promise<void> {
  if (!comparesReadings(rule.scenario.body)) return;
  const firsts = `SELECT subject, min(time_ms) FROM ${seenSql(rule, tables)} GROUP BY subject
    HAVING min(time_ms) < ${eventsFromMs + READING_LIFETIME_MS}`;
  await tables.workspace.run(
    `DELETE FROM expected WHERE (subject, fired_ms) IN (${firsts}); DELETE FROM delivered WHERE (subject, time_ms) IN (${firsts})`,
  );
}

/** The sources of the live tags that the rules read. */
async function tagFeedsOf(rules: readonly RuleVersion[], tables: SourceTables): Promise<TagFeed[]> {
  const feeds = new Set<TagFeed>();
  for (const rule of rules.filter((each) => tables.wasInForce(each))) {
    for (const version of liveTagsOf(rule, tables).flatMap((tag) => tables.versions.of('live-tag', tag)))
      if (version.from < rule.until && rule.from < version.until) feeds.add(await tables.feedOf(version));
  }
  return [...feeds];
}

/** Before this time, the reader's matches had stopped waiting for the feed in every shard, and so are delivered. */
function decidedUntilMs(
  { serial, source }: TagFeed,
  readerSerial: number,
  { params, shardStates }: Job,
): number {
  // The shards report no clock for a source that has been deleted.
  const reportedMs = params.clocksMs[serial];
  if (serial === readerSerial || source.paused || reportedMs === undefined) return Infinity;
  const untilMs = shardStates.map(({ clocksMs, stalls }) => {
    const clockMs = clocksMs?.[serial] ?? 0;
    if (reportedMs < clockMs) return reportedMs;
    return Math.max(clockMs, stalls?.[serial]?.standstill?.clocksMs[readerSerial] ?? 0);
  });
  return Math.min(...untilMs);
}

/** What the shards' logs hold now. Without live tags, no match waits, and it is not needed. */
async function readShardStates(context: InquiryContext): Promise<ShardFollowerState[]> {
  const { db } = context;
  if ((await db.query('SELECT FROM live_tags LIMIT 1')).length === 0) return [];
  await requireCaughtUp(context, [], 'long');
  return Promise.all(shardsOf(await readLayout(db)).map((shard) => latestStateOf(db, shard)));
}

async function reconcileSource(
  sourceId: string,
  wanted: readonly Wanted[],
  job: Job,
  context: InquiryContext,
): Promise<void> {
  const { db, store } = context;
  const { params, versions, findings } = job;
  const { serial: sourceSerial, body: source } = versions.of('source', sourceId).at(-1)?.value ?? {};
  const skipAll = (reason: string): void => {
    for (const { subscriber, id } of wanted) findings.skipped.push({ subscriber, id, reason });
  };
  if (sourceSerial === undefined || source === undefined) return skipAll('it has been deleted');
  const layout = await readLayout(db);
  const timelines = await loadTimelines(db, sourceSerial, layout);
  const toMs = Math.min(
    params.toMs ?? Infinity,
    params.clocksMs[sourceSerial] ?? 0,
    ...timelines.map(({ clockMs }) => clockMs),
  );
  if (toMs === 0) return skipAll('the archive has no event of its source');
  if (toMs <= (params.fromMs ?? 0)) return skipAll(`its source's clock has come only to ${isoOf(toMs)}`);
  const eventsFromMs = await eventsWholeFromMs(db, sourceSerial);
  // What a topic lost before it was archived may not have reached its subscriber either, and stays a difference.
  const matchesFromMs = await matchesAgedOutBeforeMs(db, sourceSerial);
  const subjectsFromMs = await subjectsSinceMs(db, sourceId, timelines, toMs - 1);
  const unkept = (['tag-set', 'cells', 'audience', 'opt-out-list'] as const).flatMap((kind) =>
    versions
      .of(kind)
      .filter((version) => versions.isSubstitute(version))
      .map(({ from, until }) => ({ from, until })),
  );

  await Workspace.use(context, async (workspace) => {
    const reader = { workspace, versions, layout, sourceSerial, timelines };
    const loadFeed = (id: string, serial: number): Promise<TagFeed> =>
      loadTagFeed(context, reader, { id, serial });
    const tables = new SourceTables({ ...reader, store, source, loadFeed });
    await workspace.run(PATTERN_MACROS + GEOMETRY_MACROS + LIVE_MACROS);
    const where = `coalesce(late_at_ms, time_ms) >= ${subjectsFromMs}`;
    await loadEvents(context, reader, { name: 'events', sourceSerial, toMs, where });
    const keys = wanted.map(({ subscriber, id }) => literal(ownedKey(subscriber, id)));
    await workspace.loadFiles(
      'matches',
      await filesToRead(db, 'matches', { sourceSerial, toMs }),
      `list_contains([${keys}], subscriber || '/' || subscription) AND time_ms >= ${subjectsFromMs}`,
    );

    for (const { subscriber, id, undeliveredRuns: undelivered = [] } of wanted) {
      const rules = ruleVersionsOf(ownedKey(subscriber, id), sourceId, versions);
      const fromMs = Math.max(
        params.fromMs ?? toMs - params.hours * HOUR_MS,
        subjectsFromMs,
        judgedFromMs(rules, { eventsFromMs, matchesFromMs }, tables),
      );
      try {
        if (fromMs >= toMs)
          throw new UnsupportedError(
            'the archive lacks the earlier events or matches that would decide its matches in this interval',
          );
        const feeds = await tagFeedsOf(rules, tables);
        const decidedToMs = Math.min(toMs, ...feeds.map((feed) => decidedUntilMs(feed, sourceSerial, job)));
        if (fromMs >= decidedToMs)
          throw new UnsupportedError('its matches in this interval still wait for the source of a live tag');
        const interval = { fromMs, toMs: decidedToMs };
        await workspace.run(
          `CREATE OR REPLACE TABLE delivered AS FROM matches WHERE subscriber = ${literal(subscriber)} AND subscription = ${literal(id)}`,
        );
        const undecided = await computeExpected(rules, interval, tables);
        if (eventsFromMs !== undefined && rules.length > 0)
          await dropUndecidable(rules[0], eventsFromMs, tables);
        const { differences, ...counts } = await compare({ ...interval, rules, undelivered, unkept }, tables);
        if (undecided > 0 && counts.agreed === 0 && differences.length === 0)
          throw new UnsupportedError(
            `the archive cannot tell a live tag's value at ${undecided} of its firings, and there is nothing else to judge`,
          );
        findings.subscriptions.push({
          subscriber,
          id,
          from: isoOf(fromMs),
          to: isoOf(decidedToMs),
          ...withAgreement({ ...counts, undecided }),
        });
        const room = MAX_DIFFERENCES_KEPT - findings.differences.length;
        findings.differences.push(
          ...differences.slice(0, room).map((each) => ({ subscriber, subscription: id, ...each })),
        );
      } catch (error) {
        if (!(error instanceof UnsupportedError)) throw error;
        findings.skipped.push({ subscriber, id, reason: error.message });
      }
    }
  });
}

export async function reconcile(params: Params, context: InquiryContext): Promise<Reconciliation> {
  const { db, signal, inquiryId } = context;
  const shardStates = await readShardStates(context);
  await sleep(DELIVERY_WAIT_MS, signal);
  await requireCaughtUp(context, await archivedTopicsOf(db), 'long');

  const subscription = params.subscriptions.map(({ subscriber, id }) => ownedKey(subscriber, id));
  const everyKind = {
    ...COMMON_KINDS,
    scenario: true,
    subscriber: true,
    fence: true,
    audience: true,
  } as const;
  const { changes, substituted } = await withKeptVersions(
    db,
    await selectChanges(db, { ...everyKind, subscription }),
  );
  const versions = new Versions(changes, substituted);

  const bySource = new Map<string, Wanted[]>();
  for (const wanted of params.subscriptions) {
    const scenario = versions.of('subscription', ownedKey(wanted.subscriber, wanted.id)).at(-1)?.value
      .body.scenario;
    const source = versions.of('scenario', scenario ?? '').at(-1)?.value.body.source ?? '';
    bySource.set(source, [...(bySource.get(source) ?? []), wanted]);
  }
  const findings: Findings = { subscriptions: [], skipped: [], differences: [] };
  for (const [source, wanted] of bySource)
    await reconcileSource(source, wanted, { params, versions, shardStates, findings }, context);

  const { differences, subscriptions, skipped } = findings;
  await db.query('DELETE FROM reconciliation_differences WHERE reconciliation = $1', [inquiryId]);
  await db.query(
    `INSERT INTO reconciliation_differences
     SELECT $1, number, subject_hash, difference FROM unnest($2::text[], $3::json[]) WITH ORDINALITY AS found (subject_hash, difference, number)`,
    [
      inquiryId,
      await auditHashesOf(
        db,
        differences.map(({ subject }) => subject),
      ),
      differences.map((each) => JSON.stringify(each)),
    ],
  );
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
