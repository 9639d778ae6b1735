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
import { dropRepeats } from '../repeats/drop-repeats.ts';
import { keyingAsItWas } from '../repeats/keying.ts';
import { literal } from '../workspace.ts';
import { seenSql } from './firings.ts';
import { inPieces } from './in-pieces.ts';
import type { LastValues, LeadIn } from './lead-in.ts';
import { readingSql } from './live-values.ts';
import { joined } from './pattern-sql.ts';
import type { RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import type { TagFeed } from './tag-feed.ts';
import { NEVER_MS } from './versions.ts';
import { mayMatchSql } from './visitors.ts';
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

const withinSql = ({ fromMs, toMs }: Interval): string =>
  `time_ms >= ${literal(fromMs)} AND time_ms < ${literal(toMs)}`;

async function loadEvents(
  { context, tables: { workspace, layout, versions } }: Archived,
  name: string,
  { serial, timelines }: Pick<TagFeed, 'serial' | 'timelines'>,
  interval: Interval,
  where: string,
): Promise<void> {
  const choice = { ...interval, sourceSerial: serial };
  await workspace.loadFiles(
    'events',
    await filesToRead(context.db, 'events', choice),
    `${withinSql(interval)} AND ${where}`,
    name,
  );
  const changes = versions.of('source').map(({ change }) => change);
  await dropRepeats(context, workspace, name, keyingAsItWas(changes, serial, timelines, layout));
  await placeEvents(workspace, name, layout);
}

export function loadOwnEvents(
  archived: Archived,
  name: string,
  interval: Interval,
  where = 'true',
): Promise<void> {
  const { sourceSerial: serial, timelines } = archived.tables;
  const isOfToday = `coalesce(late_at_ms, time_ms) >= ${archived.subjectsFromMs}`;
  return loadEvents(archived, name, { serial, timelines }, interval, `${isOfToday} AND ${where}`);
}

/** Ever longer steps back to the archive's start. Most searches end at the first or second. */
function* stepsBack(beforeMs: number, startMs: number): Iterable<Interval> {
  for (let [toMs, stepMs] = [beforeMs, HOUR_MS]; toMs > startMs; [toMs, stepMs] = [toMs - stepMs, 4 * stepMs])
    yield { fromMs: toMs - stepMs, toMs };
}

/** Adds earlier events of those whose visit may reach the interval, until its start is among them. */
async function loadVisitStarts(archived: Archived, leadIn: LeadIn, intervalsFromMs: number[]): Promise<void> {
  const { workspace } = archived.tables;
  const fences = uniqueBy(leadIn.longVisits, ({ fenceKey }) => fenceKey);
  if (fences.length === 0) return;
  let isDoubtful = 'true';
  for (const step of stepsBack(leadIn.eventsFromMs, archived.fromMs)) {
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

/** Adds to a table the rows of `earlier` that meet `where`, unless it has them. One instant's rows come together. */
const addEarlierSql = (table: string, where: string, beforeMs: number): string => `
  INSERT INTO ${table} FROM (FROM earlier WHERE ${where})
    ANTI JOIN (FROM ${table} WHERE time_ms < ${literal(beforeMs)}) USING (subject, time_ms)`;

/**
 * Adds the last earlier reading of each subject that has one in `events`, and for an announcer that of every subject.
 * Nothing is sorted to find it.
 */
async function loadLastReadings(
  archived: Archived,
  { readers, announcers, eventsFromMs }: LeadIn,
): Promise<void> {
  const { tables } = archived;
  const { workspace } = tables;
  const rules = uniqueBy(readers, ({ scenario }) => scenario.serial);
  if (rules.length === 0 || eventsFromMs <= archived.fromMs) return;
  const announced = new Set(announcers.map(({ scenario }) => scenario.serial));
  const wantsAll = joined(
    'OR',
    rules.flatMap(({ scenario }, reader) => (announced.has(scenario.serial) ? `reader = ${reader}` : [])),
  );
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
  await workspace.run(`
    CREATE OR REPLACE TABLE lacking AS SELECT DISTINCT reader, subject FROM (${readingsIn('events')});
    CREATE OR REPLACE TABLE found AS FROM lacking LIMIT 0`);
  const isLacking = 'subject IN (SELECT subject FROM lacking)';
  const isUnfound = `subject NOT IN (
    SELECT subject FROM found WHERE ${wantsAll} GROUP BY subject HAVING count(*) = ${announced.size})`;
  for (const step of stepsBack(eventsFromMs, archived.fromMs)) {
    if (announced.size === 0 && (await workspace.isEmpty('lacking'))) return;
    await loadOwnEvents(
      archived,
      'earlier',
      step,
      announced.size > 0 ? `(${isLacking} OR ${isUnfound})` : isLacking,
    );
    await workspace.run(`
      CREATE TABLE lasts AS SELECT reader, subject, is_compared, max(time_ms) AS time_ms
        FROM (${readingsIn('earlier')}) ANTI JOIN found USING (reader, subject)
        WHERE ${wantsAll} OR (reader, subject) IN (SELECT reader, subject FROM lacking) GROUP BY ALL;
      ${addEarlierSql('events', '(subject, time_ms) IN (SELECT subject, time_ms FROM lasts)', step.toMs)};
      INSERT INTO found SELECT reader, subject FROM lasts WHERE is_compared;
      CREATE OR REPLACE TABLE lacking AS FROM lacking ANTI JOIN found USING (reader, subject);
      DROP TABLE lasts;
      DROP TABLE earlier`);
  }
}

/**
 * Adds to the feed's table, which is loaded from `loadedFromMs` on, the last earlier reading that came on time of each
 * subject of `events`. Whether a late event after it counted turns on all its subject's events, so those are added too.
 */
async function loadLastValues(
  archived: Archived,
  { feed, life }: LastValues,
  loadedFromMs: number,
): Promise<void> {
  const { workspace, sourceSerial } = archived.tables;
  const load = (interval: Interval, where: string): Promise<void> =>
    feed.serial === sourceSerial
      ? loadOwnEvents(archived, 'earlier', interval, where)
      : loadEvents(archived, 'earlier', feed, interval, where);
  await workspace.run(`
    CREATE OR REPLACE TABLE lacking AS SELECT DISTINCT subject FROM events;
    CREATE OR REPLACE TABLE latecomers (subject VARCHAR, time_ms BIGINT)`);
  for (const step of stepsBack(loadedFromMs, feed.archivedFromMs)) {
    if (await workspace.isEmpty('lacking')) break;
    await load(step, 'subject IN (FROM lacking)');
    await workspace.run(`
      CREATE TABLE lasts AS SELECT subject, max(time_ms) AS time_ms FROM earlier
        WHERE late_at_ms IS NULL AND ${readingSql(life, feed).isTaken} GROUP BY subject;
      ${addEarlierSql(feed.events, '(subject, time_ms) IN (SELECT subject, time_ms FROM lasts)', step.toMs)};
      INSERT INTO latecomers SELECT subject, min(e.time_ms) FROM earlier e LEFT JOIN lasts l USING (subject)
        WHERE late_at_ms IS NOT NULL AND coalesce(e.time_ms >= l.time_ms, true) GROUP BY subject;
      CREATE OR REPLACE TABLE lacking AS FROM lacking ANTI JOIN lasts USING (subject);
      DROP TABLE lasts;
      DROP TABLE earlier`);
  }
  const [{ fromMs }] = await workspace.rows<{ fromMs: number | null }>(
    'SELECT min(time_ms) AS fromMs FROM latecomers',
  );
  if (fromMs === null) return;
  await load({ fromMs, toMs: loadedFromMs }, 'subject IN (SELECT subject FROM latecomers)');
  const followsLate = 'time_ms >= (SELECT min(time_ms) FROM latecomers l WHERE l.subject = earlier.subject)';
  await workspace.run(`${addEarlierSql(feed.events, followsLate, loadedFromMs)}; DROP TABLE earlier`);
}

/** Returns the names of the tables. `judged` gives each subscription's key, and from when its matches are computed. */
export async function loadForJudging(
  archived: Archived,
  leadIn: LeadIn,
  judged: readonly { key: string; computedFromMs: number; rules: readonly RuleVersion[] }[],
): Promise<string[]> {
  const { context, tables, toMs, subjectsFromMs } = archived;
  const { workspace, sourceSerial, layout } = tables;
  const interval = { fromMs: leadIn.eventsFromMs, toMs };
  const files = await filesToRead(context.db, 'events', { ...interval, sourceSerial });
  const rules = judged.flatMap((each) => each.rules);
  await loadOwnEvents(
    archived,
    'events',
    interval,
    await mayMatchSql(archived, rules, files, withinSql(interval)),
  );
  await loadVisitStarts(archived, leadIn, [...new Set(judged.map(({ computedFromMs }) => computedFromMs))]);
  await loadLastReadings(archived, leadIn);

  const earliestLast = leadIn.feeds.toSorted((a, b) => b.fromMs - a.fromMs);
  const feeds = uniqueBy(earliestLast, ({ feed }) => feed.serial);
  for (const { feed, fromMs } of feeds) {
    await loadEvents(
      archived,
      feed.events,
      feed,
      { fromMs, toMs: NEVER_MS },
      'subject IN (SELECT subject FROM events)',
    );
  }
  for (const each of uniqueBy(leadIn.lastValues, ({ life }) => life[0].value.serial)) {
    const loaded = feeds.find(({ feed }) => feed.serial === each.feed.serial);
    await loadLastValues(archived, each, loaded?.fromMs ?? leadIn.eventsFromMs);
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
