/**
 * One subject's archived events through the production core, under each config as its shard took it. The core is
 * given the subscription with nothing that could hold a match back, so that every firing comes out to be judged.
 */

import type { Inspection } from '../../matcher/core/inspection.ts';
import type { Match } from '../../matcher/core/match.ts';
import { audienceKeysOf } from '../../matcher/core/rules/audiences.ts';
import { hasOptedOut } from '../../matcher/core/rules/opt-outs.ts';
import type { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { type Change, ownedKey } from '../../shared/config/change.ts';
import { latestOf } from '../../shared/config/latest.ts';
import { readLayout } from '../../shared/database/cluster.ts';
import { InputError } from '../../shared/input-error.ts';
import type { SubscriptionName } from '../../shared/inquiries/inquiry.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { Source } from '../../shared/model/source.ts';
import { ALL_GRANTS } from '../../shared/model/subscriber.ts';
import { eventsWholeFromMs } from '../archive/gaps.ts';
import type { ArchiverContext } from '../context.ts';
import { COMMON_KINDS, selectChanges, Timeline, withKeptVersions } from '../past-config.ts';
import { isSubjectsSql, shardOfSubject } from '../placement.ts';
import {
  APPLIED_ORDER,
  appliedMsOf,
  bookOf,
  liveSourcesOf,
  loadSourced,
  Rerun,
  type SourcedRow,
} from '../rerun.ts';
import { literal, type Workspace } from '../workspace.ts';
import { runsOf } from './runs.ts';

export interface Firing extends Match {
  hasOptedOut: boolean;
}

/** The subject's state just after the events that were applied at one instant. */
interface Moment {
  appliedMs: number;
  /** Of those events. Both are `appliedMs` unless one came late. */
  oldestEventMs: number;
  newestEventMs: number;
  state: Inspection;
}

export interface Trace {
  name: SubscriptionName;
  /** The subscription's of today, by its id. */
  scenario: string;
  source: Source;
  sourceSerial: number;
  /** The real config, with only what concerns the subscription. */
  book: RuleBook;
  /** Set if the archive lacks earlier events of the source. */
  wholeFromMs: number | undefined;
  /** Everything before this has been applied. 0 if the source has had no event. */
  clockMs: number;
  configNumber: number;
  configNumberAt(timeMs: number): number;
  lastEvent: SourcedRow | undefined;
  /** The oldest that the shard has, and that its clock has not passed. */
  waitingEvent: SourcedRow | undefined;
  isLastCellKnown: boolean;
  hasOptedOut: boolean;
  /** By the newest config, which the archive may not have reached. */
  isOptedOutNow: boolean;
  state: Inspection;
  moments: Moment[];
  /** Every tag that the real rules read, as does each firing. */
  tags: JsonObject;
  /** In the order that the core made them. */
  firings: Firing[];
}

async function changesFor(
  { subscriber, id }: SubscriptionName,
  subject: string,
  { db }: ArchiverContext,
): Promise<Change[]> {
  const key = ownedKey(subscriber, id);
  const versions = (await selectChanges(db, { subscription: [key] })).flatMap(({ kind, value }) =>
    kind === 'subscription' && value ? value : [],
  );
  const changes = await selectChanges(db, {
    ...COMMON_KINDS,
    subscription: [key],
    subscriber: [subscriber],
    scenario: versions.map(({ body }) => body.scenario),
    fence: versions.flatMap(({ body }) =>
      (body.params.fences ?? []).map((fence) => ownedKey(subscriber, fence)),
    ),
    audience: versions.flatMap(audienceKeysOf),
    'opt-out': [subject],
  });
  return (await withKeptVersions(db, changes)).changes;
}

function unhindered(change: Change, tags: string[]): Change {
  if (change.value === null) return change;
  switch (change.kind) {
    case 'subscriber':
      return { ...change, value: { ...change.value, grants: { ...ALL_GRANTS, optOutExempt: true } } };
    case 'scenario':
      return { ...change, value: { ...change.value, body: { ...change.value.body, filter: undefined } } };
    case 'subscription': {
      const { scenario, params, includePresent, startsAt, format } = change.value.body;
      const body = {
        scenario,
        params,
        includePresent,
        format,
        tags,
        cooldownSeconds: 0,
        oncePerSubject: false,
      };
      // With includePresent, the start is when something fires, and not only a bound.
      return { ...change, value: { ...change.value, body: includePresent ? { ...body, startsAt } : body } };
    }
    default:
      return change;
  }
}

export async function trace(
  context: ArchiverContext,
  workspace: Workspace,
  { subscriber, id, subject, atMs = Infinity }: SubscriptionName & { subject: string; atMs?: number },
): Promise<Trace> {
  const name = { subscriber, id };
  const { db, store } = context;
  const changes = await changesFor(name, subject, context);
  const book = bookOf(changes);
  const { entities, latestNumber } = book;
  const scenarioId =
    entities.subscription.at(ownedKey(name.subscriber, name.id), latestNumber)?.body.scenario ?? '';
  const source = entities.scenario.at(scenarioId, latestNumber)?.body.source ?? '';
  const sourceConfig = entities.source.at(source, latestNumber);
  if (sourceConfig === undefined) throw new InputError('the subscription has been deleted');
  const sourceSerial = sourceConfig.serial;

  const shard = shardOfSubject(subject, await readLayout(db));
  const timeline = await Timeline.load(db, sourceSerial, shard);
  const clockMs = Math.min(timeline.clockMs, atMs + 1);
  const where = `${isSubjectsSql(subject, shard)} AND time_ms <= ${literal(atMs)}`;
  await loadSourced(context, workspace, [sourceSerial, ...liveSourcesOf(book)], { toMs: atMs, where });
  const archived = await workspace.rows<SourcedRow>(`FROM sourced ORDER BY ${APPLIED_ORDER}`);
  await workspace.run('DROP TABLE sourced');
  const rows = archived.filter((row) => row.time_ms < clockMs && (row.late_at_ms ?? 0) <= clockMs);

  // Changes that took effect at one clock are one switch, and those before the first event are the start.
  const lastNumberAt = new Map(changes.map(({ number }) => [timeline.startMsOf(number), number]));
  const switches = [...lastNumberAt].filter(([startMs]) => startMs <= Math.min(clockMs, atMs));
  const firstMs = rows.length > 0 ? appliedMsOf(rows[0]) : clockMs;
  const configNumber =
    switches.splice(0, switches.findLastIndex(([startMs]) => startMs <= firstMs) + 1).at(-1)?.[1] ?? 0;
  const tagNames = [...book.tagsRead()];
  const firings: Firing[] = [];
  const rerun: Rerun = await Rerun.open(
    bookOf(changes.map((change) => unhindered(change, tagNames))),
    store,
    { shard, configNumber },
    (match) => firings.push({ ...match, hasOptedOut: hasOptedOut(subject, rerun.shard.config) }),
  );
  const switchThrough = async (timeMs: number): Promise<void> => {
    for (const [startMs, number] of switches.splice(0, switches.findLastIndex(([ms]) => ms <= timeMs) + 1))
      await rerun.switchTo(number, startMs);
  };
  const inspect = (): Inspection =>
    rerun.shard.inspect(
      subject,
      sourceSerial,
      entities.scenario.at(scenarioId, rerun.shard.config.number)?.serial ?? 0,
    );
  const moments: Moment[] = [];
  for (const [appliedMs, ofInstant] of runsOf(rows, appliedMsOf)) {
    await switchThrough(appliedMs);
    for (const row of ofInstant) rerun.add(row);
    const timesMs = ofInstant.flatMap((row) => (row.source === sourceSerial ? row.time_ms : []));
    if (timesMs.length === 0) continue;
    rerun.advanceTo(Math.min(appliedMs + 1, clockMs));
    moments.push({
      appliedMs,
      oldestEventMs: timesMs[0],
      newestEventMs: timesMs[timesMs.length - 1],
      state: inspect(),
    });
  }
  await switchThrough(clockMs);
  rerun.advanceTo(clockMs);

  const { config } = rerun.shard;
  const lastEvent = rows
    .filter((row) => row.source === sourceSerial)
    .sort((a, b) => a.time_ms - b.time_ms)
    .at(-1);
  const tags = rerun.shard.tagsOf({ source, subject, timeMs: clockMs - 1 });
  const optOuts = bookOf(latestOf(changes).filter(({ kind }) => kind.startsWith('opt-out')));
  const now = await Rerun.open(optOuts, store, { shard, configNumber: optOuts.latestNumber }, () => {});
  return {
    name,
    scenario: scenarioId,
    source: sourceConfig.body,
    sourceSerial,
    book,
    wholeFromMs: await eventsWholeFromMs(db, sourceSerial),
    clockMs,
    configNumber: config.number,
    configNumberAt: (timeMs) => Math.min(latestNumber, timeline.configNumberAt(timeMs)),
    lastEvent,
    waitingEvent: archived.find((row) => row.source === sourceSerial && row.time_ms >= clockMs),
    isLastCellKnown: config.coverage.cells.indexOf(lastEvent?.cell ?? '') >= 0,
    hasOptedOut: hasOptedOut(subject, config),
    isOptedOutNow: hasOptedOut(subject, now.shard.config),
    state: inspect(),
    moments,
    tags: Object.fromEntries(
      tagNames.flatMap((tag) => (tags.field(tag) === undefined ? [] : [[tag, tags.field(tag) ?? null]])),
    ),
    firings,
  };
}
