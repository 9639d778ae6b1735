/** Reports on the archived copy of what was delivered, and delivers it again. */
import { type Change, ownedKey } from '../../shared/config/change.ts';
import type { DeliveredRecord, MatchCount } from '../../shared/history/answers.ts';
import type { Inquiries, MatchSelection } from '../../shared/history/inquiry.ts';
import { InputError } from '../../shared/input-error.ts';
import { retry } from '../../shared/runtime/retry.ts';
import { shardOf, toSubjectKey } from '../../shared/subject.ts';
import { HOUR_MS, isoOf } from '../../shared/time/calendar.ts';
import type { Match } from '../core/match.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import { toCloudEvent } from '../delivery/cloud-event.ts';
import { Courier } from '../delivery/courier.ts';
import { type DeliveryPolicy, policyOf } from '../delivery/policy.ts';
import { filesToRead } from './archive/files.ts';
import type { MatchRow } from './archive/tables.ts';
import { latestOf, selectChanges, Timeline } from './config-history.ts';
import type { HistoryContext, InquiryContext } from './context.ts';
import { bookOf, Rerun } from './rerun.ts';
import { literal, Workspace } from './workspace.ts';

const MAX_COUNT_ROWS = 100_000;
const CATCH_UP_TIMEOUT_MS = 60_000;
const FIRST_COPIES =
  'SELECT DISTINCT ON (subscriber, id) * FROM matches ORDER BY subscriber, id, delivered_at_ms';

/** Makes the table `matches`. */
export async function loadMatches(
  { db }: HistoryContext,
  workspace: Workspace,
  selection: MatchSelection & { subject?: string },
): Promise<void> {
  const { fromMs, toMs, subscriber, subscription, scenario, subject } = selection;
  const tests = Object.entries({ subscriber, subscription, scenario, subject }).flatMap(([column, value]) =>
    value === undefined ? [] : `${column} = ${literal(value)}`,
  );
  const where = [`time_ms >= ${literal(fromMs)}`, `time_ms < ${literal(toMs)}`, ...tests].join(' AND ');
  await workspace.loadFiles('matches', await filesToRead(db, 'matches', { fromMs, toMs }), where);
}

export function countMatches(selection: MatchSelection, context: InquiryContext): Promise<MatchCount[]> {
  return Workspace.use(context, async (workspace) => {
    await loadMatches(context, workspace, selection);
    const rows = await workspace.rows<Omit<MatchCount, 'hour'> & { hour: number }>(
      `SELECT time_ms // ${HOUR_MS} AS hour, subscriber, scenario, subscription, count(DISTINCT id) AS matches, count(DISTINCT subject) AS subjects
       FROM matches GROUP BY ALL ORDER BY ALL LIMIT ${MAX_COUNT_ROWS + 1}`,
    );
    if (rows.length > MAX_COUNT_ROWS)
      throw new InputError(
        `the report has over ${MAX_COUNT_ROWS} rows: choose fewer hours, or one subscriber`,
      );
    return rows.map((row) => ({ ...row, hour: isoOf(row.hour * HOUR_MS) }));
  });
}

/** Today's config, as far as it decides what a subscriber may be shown. */
async function policyConfig({ db }: HistoryContext, subscriber: string | undefined): Promise<Change[]> {
  const all = {
    source: true,
    scenario: true,
    'tag-set': true,
    'opt-out': true,
    'opt-out-list': true,
  } as const;
  const fences = await db.query<{ key: string }>(
    "SELECT subscriber || '/' || id AS key FROM fences WHERE subscriber IN (SELECT id FROM subscribers WHERE coalesce(id = $1, true) AND fence_review IS NOT NULL)",
    [subscriber],
  );
  return latestOf(
    await selectChanges(db, {
      ...all,
      subscriber: subscriber === undefined || [subscriber],
      fence: fences.map(({ key }) => key),
    }),
  );
}

/** Judges archived matches as the outbox does held ones: by today's grants and opt-outs. */
class Judge {
  readonly book: RuleBook;
  private readonly context: HistoryContext;
  private readonly policies = new Map<number, DeliveryPolicy>();
  private readonly timelines = new Map<string, Timeline>();

  constructor(book: RuleBook, context: HistoryContext) {
    this.book = book;
    this.context = context;
  }

  /** Undefined if its subscriber may no longer have it. */
  async allowed(row: MatchRow): Promise<Match | undefined> {
    const { book } = this;
    const { db, store, shardCount } = this.context;
    const source = book.history.scenario.at(row.scenario, book.latestNumber)?.body.source ?? '';
    const sourceSerial = book.history.source.at(source, book.latestNumber)?.serial;
    if (sourceSerial === undefined) return undefined;
    const shard = shardOf(toSubjectKey(row.subject), shardCount);
    let policy = this.policies.get(shard);
    if (policy === undefined) {
      const rerun = await Rerun.open(book, store, { shard, configNumber: book.latestNumber }, () => {});
      policy = policyOf(() => rerun.shard);
      this.policies.set(shard, policy);
    }
    const timeline =
      this.timelines.get(`${source}/${shard}`) ?? (await Timeline.load(db, sourceSerial, shard));
    this.timelines.set(`${source}/${shard}`, timeline);
    const { id, subscriber, scenario, subject, topic, time_ms: timeMs } = row;
    const configNumber = timeline.configNumberAt(timeMs);
    const match = {
      id,
      subscriber,
      scenario,
      source,
      topic,
      subject,
      timeMs,
      configNumber,
      subscriptionSerial: 0,
      cause: '',
      data: JSON.parse(row.data),
    };
    return policy.allows(match) ? match : undefined;
  }
}

/** In order of time. */
export async function listMatches(
  params: Inquiries['match-records']['params'],
  context: InquiryContext,
): Promise<DeliveredRecord[]> {
  const judge = new Judge(bookOf(await policyConfig(context, params.subscriber)), context);
  const { history, latestNumber } = judge.book;
  return Workspace.use(context, async (workspace) => {
    await loadMatches(context, workspace, params);
    const records: DeliveredRecord[] = [];
    const query = `SELECT printf('%015d.%s', time_ms, md5(subscriber || id)) AS cursor, * FROM (${FIRST_COPIES}) WHERE cursor > ${literal(params.after)} ORDER BY cursor`;
    for await (const rows of workspace.batches<MatchRow & { cursor: string }>(query)) {
      for (const row of rows) {
        const match = await judge.allowed(row);
        const [owner, source] = [
          history.subscriber.at(row.subscriber, latestNumber),
          history.source.at(match?.source ?? '', latestNumber),
        ];
        if (!match || !owner || !source) continue;
        const { cursor: id, subscriber, topic } = row;
        records.push({
          id,
          subscriber,
          topic,
          deliveredAt: isoOf(row.delivered_at_ms),
          match: { ...toCloudEvent(match, owner, source.body) },
        });
        if (records.length === params.limit) return records;
      }
    }
    return records;
  });
}

/** To the subscription's topic of today, with the ids that they had. It does not count against the quota. */
export async function redeliver(
  params: Inquiries['redelivery']['params'],
  context: InquiryContext,
): Promise<Inquiries['redelivery']['result']> {
  const { db, kafka, signal, log } = context;
  const { subscriber, id, fromMs, toMs } = params;
  const own = await selectChanges(db, { subscription: [ownedKey(subscriber, id)] });
  const [current] = latestOf(own);
  if (current?.kind !== 'subscription' || current.value === null)
    throw new InputError('the subscription has been deleted');
  const { topic, body } = current.value;
  await context.catchUp([topic], CATCH_UP_TIMEOUT_MS);
  // The subscription is there for its topic alone: in force, it would have its fences and tags loaded.
  const named: Change = { ...current, value: { ...current.value, activation: null } };
  const judge = new Judge(
    bookOf([...(await policyConfig(context, subscriber)), named].sort((a, b) => a.number - b.number)),
    context,
  );
  const appender = kafka.openAppender();
  const courier = new Courier({ admin: kafka.admin, openAppender: () => appender }, judge.book);
  const result = { delivered: 0, withheld: 0 };
  await Workspace.use(context, async (workspace) => {
    await loadMatches(context, workspace, { subscriber, subscription: id, fromMs, toMs });
    for await (const rows of workspace.batches<MatchRow>(
      `FROM (${FIRST_COPIES}) ORDER BY time_ms, delivered_at_ms, record_offset`,
    )) {
      let unsent: Match[] = [];
      for (const row of rows) {
        const match = await judge.allowed(row);
        if (match) unsent.push({ ...match, format: body.format === 'avro' ? 'avro' : undefined });
      }
      result.delivered += unsent.length;
      result.withheld += rows.length - unsent.length;
      await retry({ what: `deliver to ${topic} again`, signal, log }, async () => {
        const outcome = await courier.send(topic, unsent);
        unsent = outcome.unsent;
        if (unsent.length > 0) throw outcome.error;
      });
    }
  }).finally(appender.close);
  return result;
}
