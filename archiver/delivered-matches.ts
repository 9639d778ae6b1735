/** Reports on the archived copy of what was delivered. */

import { toCloudEvent } from '../matcher/core/delivery/cloud-event.ts';
import { newestCatalogOf } from '../matcher/core/delivery/newest-catalog.ts';
import { InputError } from '../shared/input-error.ts';
import type { DeliveredRecord, MatchCount } from '../shared/inquiries/answers.ts';
import type { Inquiries, MatchSelection, Report } from '../shared/inquiries/inquiry.ts';
import { HOUR_MS, isoOf } from '../shared/time/calendar.ts';
import { archivedTopicsOf } from './archive/delivered.ts';
import { filesToRead } from './archive/files.ts';
import { matchesWholeFromMs } from './archive/gaps.ts';
import type { MatchRow } from './archive/tables.ts';
import { type ArchiverContext, type InquiryContext, requireCaughtUp } from './context.ts';
import { Judge } from './judge.ts';
import { literal, Workspace } from './workspace.ts';

const MAX_COUNT_ROWS = 100_000;
/** A window can spill to disk, where DISTINCT ON keeps every row's text in memory. */
export const FIRST_COPIES =
  'FROM matches QUALIFY rank() OVER (PARTITION BY subscriber, id ORDER BY delivered_at_ms, topic, partition, record_offset) = 1';

/** Makes the table `matches`. */
export async function loadMatches(
  { db }: ArchiverContext,
  workspace: Workspace,
  selection: MatchSelection & { subject?: string; sourceSerial?: number },
): Promise<void> {
  const { fromMs, toMs, subscriber, subscription, scenario, subject, sourceSerial } = selection;
  const tests = Object.entries({ subscriber, subscription, scenario, subject }).flatMap(([column, value]) =>
    value === undefined ? [] : `${column} = ${literal(value)}`,
  );
  const where = [`time_ms >= ${literal(fromMs)}`, `time_ms < ${literal(toMs)}`, ...tests].join(' AND ');
  await workspace.loadFiles(
    'matches',
    await filesToRead(db, 'matches', { sourceSerial, fromMs, toMs }),
    where,
  );
}

/** Undefined unless the selection begins before the archive is whole. */
export async function archivedFromOf(
  { db }: ArchiverContext,
  selection: MatchSelection,
): Promise<string | undefined> {
  const wholeFromMs = await matchesWholeFromMs(db, selection);
  return wholeFromMs !== undefined && selection.fromMs < wholeFromMs ? isoOf(wholeFromMs) : undefined;
}

/** `read` finds the table `matches`, with all that had been delivered when the question was put. */
async function report<Item>(
  selection: MatchSelection,
  context: InquiryContext,
  read: (workspace: Workspace) => Promise<Item[]>,
): Promise<Report<Item>> {
  await requireCaughtUp(context, await archivedTopicsOf(context.db, selection.subscriber), 'prompt');
  const items = await Workspace.use(context, async (workspace) => {
    await loadMatches(context, workspace, selection);
    return read(workspace);
  });
  return { items, archivedFrom: await archivedFromOf(context, selection) };
}

export function countMatches(
  selection: MatchSelection,
  context: InquiryContext,
): Promise<Report<MatchCount>> {
  return report(selection, context, async (workspace) => {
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

/** In order of time. */
export function listMatches(
  params: Inquiries['match-records']['params'],
  context: InquiryContext,
): Promise<Report<DeliveredRecord>> {
  return report(params, context, async (workspace) => {
    const judge = await Judge.open(context, params.subscriber);
    const { entities, latestNumber } = judge.book;
    const records: DeliveredRecord[] = [];
    const query = `SELECT printf('%015d.%s', time_ms, md5(subscriber || id)) AS cursor, * FROM (${FIRST_COPIES}) WHERE cursor > ${literal(params.after)} ORDER BY cursor`;
    for await (const rows of workspace.batches<MatchRow & { cursor: string }>(query)) {
      for (const row of rows) {
        const match = await judge.allowed(row);
        const [owner, source] = [
          entities.subscriber.at(row.subscriber, latestNumber),
          entities.source.at(match?.source ?? '', latestNumber),
        ];
        if (!match || !owner || !source) continue;
        const { cursor: id, subscriber, topic } = row;
        records.push({
          id,
          subscriber,
          topic,
          deliveredAt: isoOf(row.delivered_at_ms),
          match: { ...toCloudEvent(match, owner, source.body, newestCatalogOf(judge.book)) },
        });
        if (records.length === params.limit) return records;
      }
    }
    return records;
  });
}
