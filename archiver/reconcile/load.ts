/**
 * Loads what some subscriptions of one source are judged from: `events`, `matches` and each feed's table.
 *
 *     ╌╌ a few subjects' events, as far back as it takes ╌╌┫━━ everyone's lead-in ━━┫━━━━ the interval ━━━━┫
 */
import type { Interval } from '../../shared/inquiries/inquiry.ts';
import { HOUR_MS } from '../../shared/time/calendar.ts';
import { filesToRead } from '../archive/files.ts';
import type { ArchiverContext } from '../context.ts';
import { placeEvents, placeMatches } from '../placement.ts';
import { literal } from '../workspace.ts';
import { seenSql } from './firings.ts';
import { inPieces } from './in-pieces.ts';
import type { LeadIn } from './lead-in.ts';
import type { SourceTables } from './source-tables.ts';
import { NEVER_MS } from './versions.ts';
import { stretchesTable } from './visits.ts';

/** The part of a source's archive that can bear on a reconciliation. `fromMs` is where its oldest file begins. */
export interface Archived extends Interval {
  context: ArchiverContext;
  tables: SourceTables;
  /** Events that were applied earlier name their subjects in another way. */
  subjectsFromMs: number;
}

const uniqueBy = <T>(items: readonly T[], keyOf: (item: T) => unknown): T[] => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];

async function loadEvents(
  { context, tables: { workspace, layout } }: Archived,
  name: string,
  choice: Interval & { sourceSerial: number },
  where: string,
): Promise<void> {
  const isWithin = `time_ms >= ${literal(choice.fromMs)} AND time_ms < ${literal(choice.toMs)}`;
  await workspace.loadFiles(
    'events',
    await filesToRead(context.db, 'events', choice),
    `${isWithin} AND ${where}`,
    name,
  );
  await placeEvents(workspace, name, layout);
}

export function loadOwnEvents(
  archived: Archived,
  name: string,
  interval: Interval,
  where = 'true',
): Promise<void> {
  const { sourceSerial } = archived.tables;
  const isOfToday = `coalesce(late_at_ms, time_ms) >= ${archived.subjectsFromMs}`;
  return loadEvents(archived, name, { ...interval, sourceSerial }, `${isOfToday} AND ${where}`);
}

/** Ever longer steps back to the archive's start. Most searches end at the first or second. */
function* stepsBack(beforeMs: number, { fromMs: startMs }: Archived): Iterable<Interval> {
  for (let [toMs, stepMs] = [beforeMs, HOUR_MS]; toMs > startMs; [toMs, stepMs] = [toMs - stepMs, 4 * stepMs])
    yield { fromMs: toMs - stepMs, toMs };
}

/** Adds earlier events of those whose visit may reach the interval, until its start is among them. */
async function loadVisitStarts(archived: Archived, leadIn: LeadIn, intervalsFromMs: number[]): Promise<void> {
  const { workspace } = archived.tables;
  const fences = uniqueBy(leadIn.longVisits, ({ fenceKey }) => fenceKey);
  if (fences.length === 0) return;
  let isDoubtful = 'true';
  for (const step of stepsBack(leadIn.eventsFromMs, archived)) {
    await workspace.run('CREATE TABLE still_doubtful (subject VARCHAR)');
    const events = `(FROM main.events WHERE time_ms < ${literal(Math.max(...intervalsFromMs))} AND ${isDoubtful})`;
    await inPieces(archived, { events }, async (piece) => {
      for (const { fenceKey, pauseMs } of fences) {
        await workspace.run(`
          INSERT INTO main.still_doubtful SELECT DISTINCT subject FROM ${await stretchesTable(fenceKey, piece)}
          WHERE entered_ms < ${literal(step.toMs + pauseMs)} AND exit_ms >= ${literal(Math.min(...intervalsFromMs))}`);
      }
    });
    await workspace.run('CREATE OR REPLACE TABLE doubtful AS FROM still_doubtful; DROP TABLE still_doubtful');
    if (await workspace.isEmpty('doubtful')) return;
    isDoubtful = 'subject IN (FROM main.doubtful)';
    await loadOwnEvents(archived, 'earlier', step, isDoubtful);
    await workspace.run('INSERT INTO events FROM earlier; DROP TABLE earlier');
  }
}

/** Adds the last earlier reading of each subject that has one in `events`. Nothing is sorted to find it. */
async function loadLastReadings(archived: Archived, { readers, eventsFromMs }: LeadIn): Promise<void> {
  const { tables } = archived;
  const { workspace } = tables;
  const rules = uniqueBy(readers, ({ scenario }) => scenario.serial);
  if (rules.length === 0 || eventsFromMs <= archived.fromMs) return;
  // A threshold compares only numbers. Any other reading still shows that the next was not the subject's first.
  const readingsIn = (table: string): string =>
    rules
      .map(
        (rule, reader) => `(
          WITH events AS (FROM main.${table})
          SELECT ${reader} AS reader, subject, time_ms,
                 ${rule.scenario.body.kind !== 'threshold'} OR number_in(value) IS NOT NULL AS is_compared
          FROM ${seenSql(rule, tables)})`,
      )
      .join(' UNION ALL ');
  await workspace.run(
    `CREATE OR REPLACE TABLE lacking AS SELECT DISTINCT reader, subject FROM (${readingsIn('events')})`,
  );
  for (const step of stepsBack(eventsFromMs, archived)) {
    if (await workspace.isEmpty('lacking')) return;
    await loadOwnEvents(archived, 'earlier', step, 'subject IN (SELECT subject FROM lacking)');
    await workspace.run(`
      CREATE TABLE lasts AS SELECT reader, subject, is_compared, max(time_ms) AS time_ms
        FROM (${readingsIn('earlier')}) SEMI JOIN lacking USING (reader, subject) GROUP BY ALL;
      INSERT INTO events FROM earlier SEMI JOIN lasts USING (subject, time_ms)
        ANTI JOIN (FROM events WHERE time_ms < ${literal(step.toMs)}) USING (subject, time_ms);
      CREATE OR REPLACE TABLE lacking AS FROM lacking ANTI JOIN (FROM lasts WHERE is_compared) USING (reader, subject);
      DROP TABLE lasts;
      DROP TABLE earlier`);
  }
}

/** Returns the names of the tables. `judged` gives each subscription's key, and where its interval begins. */
export async function loadForJudging(
  archived: Archived,
  leadIn: LeadIn,
  judged: readonly { key: string; fromMs: number }[],
): Promise<string[]> {
  const { context, tables, toMs, subjectsFromMs } = archived;
  const { workspace, sourceSerial, layout } = tables;
  await loadOwnEvents(archived, 'events', { fromMs: leadIn.eventsFromMs, toMs });
  await loadVisitStarts(archived, leadIn, [...new Set(judged.map(({ fromMs }) => fromMs))]);
  await loadLastReadings(archived, leadIn);

  const earliestLast = leadIn.feeds.toSorted((a, b) => b.fromMs - a.fromMs);
  const feeds = uniqueBy(earliestLast, ({ feed }) => feed.serial);
  for (const { feed, fromMs } of feeds) {
    const choice = { sourceSerial: feed.serial, fromMs, toMs: NEVER_MS };
    await loadEvents(archived, feed.events, choice, 'subject IN (SELECT subject FROM events)');
  }

  const fromMs = Math.max(leadIn.matchesFromMs, subjectsFromMs);
  await workspace.loadFiles(
    'matches',
    await filesToRead(context.db, 'matches', { sourceSerial, fromMs, toMs }),
    `subscriber || '/' || subscription IN (${judged.map(({ key }) => literal(key))}) AND time_ms >= ${literal(fromMs)}`,
  );
  await placeMatches(workspace, layout);
  return ['events', 'matches', ...feeds.map(({ feed }) => feed.events)];
}
