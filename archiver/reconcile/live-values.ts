/**
 * A live tag's value at each firing, from the events of the tag's source and its history. It is written from the
 * documented meaning and from nothing in the core.
 *
 * An event's `place` orders it among its source's. A firing has a place there too, and sees the events up to it: the
 * event that fired it, if it is of the same source, or else the start of its own instant. To another source, a late
 * event's place is the clock at which it came.
 */
import type { LiveTagConfig } from '../../shared/config/change.ts';
import { shardsOf } from '../../shared/layout.ts';
import { sinceMsOf } from '../../shared/live-tags/cut-over.ts';
import { openHistoryShard } from '../../shared/live-tags/history-shard.ts';
import type { WindowTag } from '../../shared/live-tags/live-tag.ts';
import { READING_LIFETIME_MS } from '../../shared/model/lifetimes.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { windowWholeFromMs } from '../decidable.ts';
import { literal } from '../workspace.ts';
import { eventField, joined, patternSql, pointerTo } from './pattern-sql.ts';
import type { SourceTables } from './source-tables.ts';
import type { TagFeed } from './tag-feed.ts';
import { duringSql, NEVER_MS, startSql, type Version } from './versions.ts';

type TagVersion = Version<LiveTagConfig>;

interface Asked {
  version: TagVersion;
  /** The versions that share its values. */
  life: readonly TagVersion[];
  /** The change that put the rule in force. */
  ruleChange: number;
}

/** Amounts with up to nine decimals add up exactly, and any others as doubles. */
export const LIVE_MACROS = `
  CREATE MACRO place_of(ms, is_on_time, seq) AS (2 * ms::HUGEINT + is_on_time::INTEGER) * ${2 ** 40} + seq;
  CREATE MACRO day_in(zone, ms) AS timezone(zone, to_timestamp(ms // 1000))::DATE - DATE '1970-01-01';
  CREATE MACRO exact_part(amount) AS
    CASE WHEN abs(amount) < 1e18 AND try_cast(amount::VARCHAR AS DECIMAL(38, 9))::VARCHAR::DOUBLE = amount
    THEN amount::VARCHAR::DECIMAL(38, 9) END;
  CREATE MACRO to_15_digits(amount) AS
    CASE WHEN amount = trunc(amount) THEN amount ELSE printf('%.15g', amount)::DOUBLE END;`;

const isSummed = ({ kind }: WindowTag): boolean => kind === 'count' || kind === 'sum';

/** The columns `exact` and `inexact`, which together hold an amount. */
function partsSql(tag: WindowTag, amount: string): string {
  const exact = isSummed(tag) ? `exact_part(${amount})` : 'NULL::DECIMAL(38, 9)';
  return `${exact} AS exact, CASE WHEN ${exact} IS NULL THEN ${amount} END AS inexact`;
}

const combinedSql = (tag: WindowTag, over = ''): string =>
  `sum(exact) ${over} AS exact, ${isSummed(tag) ? 'sum' : tag.kind}(inexact) ${over} AS inexact`;

const daySql = ({ source }: TagFeed, time: string): string =>
  `day_in(${literal(source.timeZone ?? 'UTC')}, ${time})`;

/** Counts the edits so far that made the shards forget the source's subjects. `start` says when one took effect. */
const eraSql = ({ renamedBy }: TagFeed, start: (change: number) => string, time: string): string =>
  ['0', ...renamedBy.map((change) => `(${start(change)} <= ${time})::INTEGER`)].join(' + ');

const APPLIED = 'coalesce(late_at_ms, time_ms)';

/** Of a row of the feed's events: what the tag reads in it, and whether the tag took it. */
export function readingSql(life: readonly TagVersion[], feed: TagFeed): { value: string; isTaken: string } {
  const { body, type } = life[0].value;
  const isChosen = life.map(({ value: { body: then }, ...span }) =>
    joined('AND', [
      duringSql(feed.timelines, span, APPLIED),
      `time_ms >= ${Math.max(0, sinceMsOf(then))}`,
      patternSql(then.where, ([, ...path]) => eventField('fields', feed.source.fields, path)),
    ]),
  );
  const field = body.kind === 'count' ? "'1'::JSON" : `json_extract(fields, ${pointerTo(body.field)})`;
  const value =
    type === 'number'
      ? `number_in(${field})`
      : `CASE WHEN json_type(${field}) IN ('VARCHAR', 'BOOLEAN') THEN ${field} ->> '$' END`;
  return { value, isTaken: `(${joined('OR', isChosen)}) AND ${value} IS NOT NULL` };
}

/**
 * The events that the tag took. For a window, each has the amount of its day so far, `…_days` has whole days, and
 * `…_late` the late events, which add to a day that is past.
 */
function readingsTable(life: readonly TagVersion[], feed: TagFeed, tables: SourceTables): Promise<string> {
  const [{ body, serial }] = life.map(({ value }) => value);
  return tables.once(`live tag ${serial}`, async (name) => {
    const { value, isTaken } = readingSql(life, feed);
    const era = eraSql(feed, (change) => startSql(feed.timelines, change), APPLIED);
    const isLate = feed.serial === tables.sourceSerial ? 'false' : 'late_at_ms IS NOT NULL';
    const taken = `
      SELECT subject, ${era} AS era, time_ms, ${isLate} AS is_late, ${value} AS value,
             place_of(CASE WHEN ${isLate} THEN late_at_ms ELSE time_ms END, NOT (${isLate}), seq) AS place
      FROM ${feed.events} e WHERE ${isTaken}`;
    if (body.kind === 'last') {
      // A late event is stale if a newer one of its subject had been applied, whatever the tag made of that one.
      const isStale = `${isLate} AND EXISTS (
        FROM ${feed.events} n WHERE n.subject = e.subject AND n.time_ms > e.time_ms
          AND (coalesce(n.late_at_ms, n.time_ms) < e.late_at_ms OR (n.late_at_ms = e.late_at_ms
            AND (n.topic, n.partition, n.epoch, n.record_offset, n.line) < (e.topic, e.partition, e.epoch, e.record_offset, e.line))))`;
      return tables.workspace.run(`CREATE TABLE ${name} AS ${taken} AND NOT (${isStale})`);
    }
    const amounts = `(SELECT *, ${daySql(feed, 'time_ms')} AS day, ${partsSql(body, 'value')} FROM (${taken}))`;
    await tables.workspace.run(`
      CREATE TABLE ${name} AS
        SELECT subject, era, place, day, ${combinedSql(body, 'OVER (PARTITION BY subject, era, day ORDER BY place)')}
        FROM ${amounts} WHERE NOT is_late;
      CREATE TABLE ${name}_days AS SELECT DISTINCT ON (subject, era, day) * FROM ${name} ORDER BY place DESC;
      CREATE TABLE ${name}_late AS FROM ${amounts} WHERE is_late`);
  });
}

/** Returns a table `(subject, day, value)` of the subjects with events. */
function historyTable(directory: string, tables: SourceTables): Promise<string> {
  async function* rows(): AsyncIterable<object> {
    for (const shard of shardsOf(tables.layout)) {
      const { index, starts, days, values } = await openHistoryShard(tables.store, directory, shard);
      for await (const subjects of tables.subjectsOf(shard)) {
        for (const subject of subjects) {
          const row = index.rowOf(toSubjectKey(subject));
          for (let at = starts[row]; row >= 0 && at < starts[row + 1]; at++)
            yield { subject, day: days[at], value: String(values[at]) };
        }
      }
    }
  }
  return tables.onceBySubject(`history ${directory}`, (name) =>
    tables.workspace.loadRows(name, { subject: 'VARCHAR', day: 'BIGINT', value: 'DOUBLE' }, rows()),
  );
}

/** Whether what the firing `f`, in the standstill `s`, saw of another source turned on the order of the shard's log. */
function isUnsureSql({ version, life, ruleChange }: Asked, feed: TagFeed): string {
  const startMs = (change: number): string => startSql(feed.timelines, change, 'f.shard');
  const hasEvent = (test: string): string =>
    `EXISTS (FROM ${feed.events} e WHERE e.subject = f.subject AND ${test})`;
  const keptFromMs = startMs(Math.max(ruleChange, version.from));
  return joined('OR', [
    // The source had gone past the firing before the rule or the tag came, and a tag keeps its past only from then.
    `(fired_ms <= ${keptFromMs} AND ${hasEvent('coalesce(e.late_at_ms, e.time_ms) >= f.fired_ms')})`,
    // A late event came at the very clock of an edit, before it or after.
    hasEvent(
      `e.late_at_ms < f.fired_ms AND e.late_at_ms IN (${[life[0].from, ...life.map(({ until }) => until)].map(startMs)})`,
    ),
    // The tag was edited while the match waited.
    `(${startMs(version.until)} < fired_ms AND coalesce(s.under_config >= ${literal(version.until)}, true))`,
    `(coalesce(s.has_missed_late_events, false) AND ${hasEvent('e.late_at_ms = s.stood_at_ms AND e.late_at_ms < f.fired_ms')})`,
  ]);
}

/** The firings under this version of the tag, each beside the newest reading that it saw, as `r`. */
async function firingsWithReadingsSql(
  asked: Asked,
  readings: string,
  feed: TagFeed,
  tables: SourceTables,
): Promise<string> {
  const era = eraSql(feed, (change) => tables.start(change), 'fired_ms');
  const firings = `(SELECT *, ${era} AS era FROM fired WHERE ${tables.during(asked.version, 'fired_ms')})`;
  const placed =
    feed.serial === tables.sourceSerial
      ? `SELECT *, place_of(fired_ms, true, coalesce(event_seq, 0)) AS place, false AS is_unsure FROM ${firings}`
      : `SELECT f.*, least(place_of(fired_ms, false, 0), s.place) AS place, ${isUnsureSql(asked, feed)} AS is_unsure
         FROM ${firings} f
         ASOF LEFT JOIN ${await standstillsTable(feed, tables)} s ON s.shard = f.shard AND f.fired_ms < s.until_ms`;
  return `(${placed}) f ASOF LEFT JOIN ${readings} r ON r.subject = f.subject AND r.era = f.era AND f.place >= r.place`;
}

/** Returns a table that says: in `shard`, no firing before `until_ms` saw the feed's events beyond `place`. */
function standstillsTable({ serial, standstills }: TagFeed, tables: SourceTables): Promise<string> {
  const rows = standstills.flatMap((ofShard, shard) =>
    ofShard.map(({ clocksMs, underConfig, lateEventsSeen }) => ({
      shard,
      seen: lateEventsSeen,
      under_config: Number.isFinite(underConfig) ? underConfig : null,
      stood_at_ms: clocksMs[serial] ?? 0,
      until_ms: Math.min(NEVER_MS, clocksMs[tables.sourceSerial] ?? 0),
    })),
  );
  return tables.once(`standstills ${serial}`, async (name) => {
    await tables.workspace.loadRows(
      name,
      {
        shard: 'INTEGER',
        seen: 'VARCHAR',
        under_config: 'BIGINT',
        stood_at_ms: 'BIGINT',
        until_ms: 'BIGINT',
      },
      rows,
    );
    await tables.workspace.run(
      `CREATE OR REPLACE TABLE ${name} AS 
       SELECT DISTINCT ON (shard, until_ms) shard, until_ms, stood_at_ms, under_config, place_of(stood_at_ms, seen <> 'none', 0) AS place,
              seen = 'some' AS has_missed_late_events
       FROM ${name} ORDER BY place, has_missed_late_events DESC, under_config`,
    );
  });
}

/** An edit that lengthens a window cannot bring back the days that had left it, and which of them were gone is not defined. */
function lacksDroppedDaysSql(life: readonly TagVersion[], feed: TagFeed): string {
  const daysOf = ({ value: { body } }: TagVersion): number => (body.kind === 'last' ? 0 : body.days);
  const firstDay = daySql(feed, startSql(feed.timelines, life[0].from));
  const tests = life.slice(1).flatMap((next, before) => {
    if (daysOf(next) <= daysOf(life[before])) return [];
    const editMs = `least(${startSql(feed.timelines, next.from)}, fired_ms)`;
    return `greatest(first_stream_day, ${firstDay}) <= ${daySql(feed, editMs)} - ${daysOf(life[before])}`;
  });
  return joined('OR', tests);
}

/** A query for `(firing, value, is_unknown)`, over the firings under one version of the tag. */
async function versionSql(asked: Asked, tables: SourceTables): Promise<string> {
  const { version, life } = asked;
  const { body, history } = version.value;
  const feed = await tables.feedOf(version);
  const readings = await readingsTable(life, feed, tables);
  const joinedSql = await firingsWithReadingsSql(asked, readings, feed, tables);
  const wholeFromMs = feed.wholeFromMsFor(life[0]);
  if (body.kind === 'last') {
    // Another source's tag is seen as it stood just before the firing.
    const seenAtMs = feed.serial === tables.sourceSerial ? 'fired_ms' : '(fired_ms - 1)';
    const lasts = (timeMs: string | number): string => `${seenAtMs} - ${timeMs} < ${READING_LIFETIME_MS}`;
    const mayBeLost =
      wholeFromMs === undefined
        ? 'false'
        : `${lasts(wholeFromMs)} AND coalesce(r.time_ms < ${wholeFromMs}, true)`;
    return `SELECT firing, CASE WHEN ${lasts('r.time_ms')} THEN to_json(r.value) END AS value,
                   is_unsure OR (${mayBeLost}) AS is_unknown FROM ${joinedSql}`;
  }

  const isUnknown = joined('OR', [
    'is_unsure',
    String(tables.versions.isSubstitute(version)),
    `fired_ms < ${wholeFromMs === undefined ? 0 : windowWholeFromMs(body, history, feed.source.timeZone, wholeFromMs)}`,
    lacksDroppedDaysSql(life.slice(0, life.indexOf(version) + 1), feed),
  ]);
  const fromHistory = history
    ? `UNION ALL SELECT firing, ${partsSql(body, 'h.value')} FROM seen s JOIN ${await historyTable(history.directory, tables)} h
       ON h.subject = s.subject AND h.day BETWEEN first_day AND last_day`
    : '';
  const total = isSummed(body)
    ? 'to_15_digits(coalesce(exact, 0)::VARCHAR::DOUBLE + coalesce(inexact, 0))'
    : 'inexact';
  return `
    WITH seen AS MATERIALIZED (
      SELECT firing, shard, fired_ms, is_unsure, f.subject, f.era, f.place, r.day, r.exact, r.inexact,
             ${daySql(feed, 'fired_ms')} AS last_day, last_day - ${body.days - 1} AS first_day,
             greatest(first_day, ${history ? daySql(feed, literal(history.untilMs)) : 'NULL'}) AS first_stream_day
      FROM ${joinedSql}
    ), parts AS (
      SELECT firing, exact, inexact FROM seen WHERE day >= first_stream_day
      UNION ALL SELECT firing, d.exact, d.inexact FROM seen s JOIN ${readings}_days d
        ON d.subject = s.subject AND d.era = s.era AND d.day >= first_stream_day AND d.day < s.day
      UNION ALL SELECT firing, l.exact, l.inexact FROM seen s JOIN ${readings}_late l
        ON l.subject = s.subject AND l.era = s.era AND l.day >= first_stream_day AND l.place <= s.place
      ${fromHistory}
    ), totals AS (
      SELECT firing, ${combinedSql(body)} FROM parts GROUP BY firing
    )
    SELECT firing, CASE WHEN isfinite(${total}) THEN to_json(${total}) END AS value, ${isUnknown} AS is_unknown
    FROM (SELECT firing, shard, fired_ms, is_unsure, first_stream_day FROM seen) LEFT JOIN totals USING (firing)`;
}

/**
 * Makes the table `name (firing, value JSON, is_unknown)` for the rows of `fired`. A value is unknown where it
 * depends on something that the archive lacks.
 */
export async function makeLiveValues(
  name: string,
  tag: string,
  ruleChange: number,
  tables: SourceTables,
): Promise<void> {
  const { workspace, versions } = tables;
  await workspace.run(`CREATE OR REPLACE TABLE ${name} (firing BIGINT, value JSON, is_unknown BOOLEAN)`);
  const all = versions.of('live-tag', tag);
  for (const version of all.filter((each) => tables.wasInForce(each))) {
    const life = all.filter(({ value }) => value.serial === version.value.serial);
    await workspace.run(`INSERT INTO ${name} ${await versionSql({ version, life, ruleChange }, tables)}`);
  }
}
