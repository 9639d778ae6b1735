/**
 * One subject's archived events through the production core, under each config as its shard took it. The core is
 * given the subscription with nothing that could hold a match back, so that every firing comes out to be judged.
 */
import { type Change, ownedKey } from '../../../shared/config/change.ts';
import { latestOf } from '../../../shared/config/latest.ts';
import type { SubscriptionName } from '../../../shared/history/inquiry.ts';
import { InputError } from '../../../shared/input-error.ts';
import type { JsonObject } from '../../../shared/json.ts';
import { ALL_GRANTS } from '../../../shared/model/subscriber.ts';
import { shardOf, toSubjectKey } from '../../../shared/subject.ts';
import type { Inspection } from '../../core/inspection.ts';
import type { Match } from '../../core/match.ts';
import { audienceKeysOf } from '../../core/rules/audiences.ts';
import { hasOptedOut } from '../../core/rules/opt-outs.ts';
import type { RuleBook } from '../../core/rules/rule-book.ts';
import { selectChanges, Timeline, withKeptVersions } from '../config-history.ts';
import type { HistoryContext } from '../context.ts';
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

export interface Firing extends Match {
  hasOptedOut: boolean;
}

export interface Trace {
  /** The real config, with only what concerns the subscription. */
  book: RuleBook;
  sourceSerial: number;
  /** Everything before this has been applied. 0 if the source has had no event. */
  clockMs: number;
  configNumber: number;
  lastEvent: SourcedRow | undefined;
  isLastCellKnown: boolean;
  hasOptedOut: boolean;
  /** By the newest config, which the archive may not have reached. */
  isOptedOutNow: boolean;
  state: Inspection;
  /** Every tag that the real rules read, as does each firing. */
  tags: JsonObject;
  firings: Firing[];
}

async function changesFor(
  { subscriber, id }: SubscriptionName,
  subject: string,
  { db }: HistoryContext,
): Promise<Change[]> {
  const key = ownedKey(subscriber, id);
  const versions = (await selectChanges(db, { subscription: [key] })).flatMap(({ kind, value }) =>
    kind === 'subscription' && value ? value : [],
  );
  const changes = await selectChanges(db, {
    ...{ source: true, cells: true, 'tag-set': true, 'live-tag': true, 'opt-out-list': true },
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
  context: HistoryContext,
  workspace: Workspace,
  { subject, atMs = Infinity, ...name }: SubscriptionName & { subject: string; atMs?: number },
): Promise<Trace> {
  const { db, store, shardCount } = context;
  const changes = await changesFor(name, subject, context);
  const book = bookOf(changes);
  const { history, latestNumber } = book;
  const scenarioId =
    history.subscription.at(ownedKey(name.subscriber, name.id), latestNumber)?.body.scenario ?? '';
  const source = history.scenario.at(scenarioId, latestNumber)?.body.source ?? '';
  const sourceSerial = history.source.at(source, latestNumber)?.serial;
  if (sourceSerial === undefined) throw new InputError('the subscription has been deleted');

  const shard = shardOf(toSubjectKey(subject), shardCount);
  const timeline = await Timeline.load(db, sourceSerial, shard);
  const clockMs = Math.min(timeline.clockMs, atMs + 1);
  const where = `shard = ${shard} AND subject = ${literal(subject)} AND time_ms < ${clockMs} AND coalesce(late_at_ms, 0) <= ${clockMs}`;
  await loadSourced(context, workspace, [sourceSerial, ...liveSourcesOf(book)], { toMs: clockMs, where });
  const rows = await workspace.rows<SourcedRow>(`FROM sourced ORDER BY ${APPLIED_ORDER}`);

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
  for (const row of rows) {
    await switchThrough(appliedMsOf(row));
    rerun.add(row);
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
    book,
    sourceSerial,
    clockMs,
    configNumber: config.number,
    lastEvent,
    isLastCellKnown: config.coverage.cells.indexOf(lastEvent?.cell ?? '') >= 0,
    hasOptedOut: hasOptedOut(subject, config),
    isOptedOutNow: hasOptedOut(subject, now.shard.config),
    state: rerun.shard.inspect(
      subject,
      sourceSerial,
      history.scenario.at(scenarioId, config.number)?.serial ?? 0,
    ),
    tags: Object.fromEntries(
      tagNames.flatMap((tag) => (tags.field(tag) === undefined ? [] : [[tag, tags.field(tag) ?? null]])),
    ),
    firings,
  };
}
