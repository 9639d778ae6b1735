/** When each kind of scenario fires, as a query. Its rows have the columns of `BLANK`, and are not filtered yet. */

import { ownedKey } from '../../shared/config/change.ts';
import { READING_LIFETIME_MS } from '../../shared/model/lifetimes.ts';
import type { Scenario, VisitKind } from '../../shared/model/scenario.ts';
import { literal } from '../workspace.ts';
import { eventField, joined, patternSql, pointerTo } from './pattern-sql.ts';
import { isOfVisits, type RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import { NEVER_MS } from './versions.ts';
import { stretchesTable } from './visits.ts';

/** `event_seq` is that of the event that fires, and null for a timer. */
const BLANK = `
  SELECT NULL::INTEGER AS shard, NULL::VARCHAR AS subject, NULL::BIGINT AS fired_ms, NULL::VARCHAR AS fence, NULL::VARCHAR AS fields,
         NULL::JSON AS visit, NULL::JSON AS previous, NULL::DOUBLE AS total,
         NULL::DOUBLE AS before, NULL::DOUBLE AS after, NULL::BIGINT AS entered_ms, NULL::BIGINT AS event_seq WHERE false`;

/** When a subscription with `includePresent` hears of what is already so. */
function announcedSql({ subscription, activatedBy }: RuleVersion, tables: SourceTables): string {
  const { startsAt } = subscription.body;
  return `greatest(${tables.start(activatedBy)}, ${literal(startsAt === undefined ? 0 : Date.parse(startsAt))})`;
}

function visitFirings(
  kind: VisitKind,
  rule: RuleVersion,
  fence: string,
  stretches: string,
  tables: SourceTables,
): string[] {
  const { params, includePresent } = rule.subscription.body;
  const select = (
    [time, seq]: [time: string, eventSeq: string],
    lastSeen: string,
    where: string,
    exit = 'NULL AS reason, NULL AS leftAt',
  ): string => `
    SELECT shard, subject, ${time} AS fired_ms, ${literal(fence)} AS fence, first_fields AS fields, entered_ms, nullif(${seq}, 0) AS event_seq,
           json_merge_patch('{}', json_object('enteredAt', iso(entered_ms), 'lastSeenAt', iso(${lastSeen}),
             'alreadyInside', CASE WHEN was_inside THEN true END, 'reason', reason, 'leftAt', leftAt)) AS visit
    FROM (SELECT *, ${exit} FROM ${stretches}) WHERE (${where}) AND ${time} < use_end_ms`;
  const announced = announcedSql(rule, tables);
  const isOpenThen = `time_ms < ${announced} AND ${announced} <= least(next_ms, end_ms)`;
  const due = `(entered_ms + ${1000 * (params.seconds ?? 0)})`;
  switch (kind) {
    case 'enter':
      return [
        select(['time_ms', 'seq'], 'seen_ms', `is_first AND (${includePresent} OR NOT was_inside)`),
        select([announced, '0'], 'seen_ms', `${includePresent} AND ${isOpenThen}`),
      ];
    case 'dwell':
      return [
        select([due, '0'], 'seen_ms', `time_ms < ${due} AND ${due} <= least(left_ms, end_ms, next_ms)`),
        select(['next_ms', 'next_seq'], 'next_ms', `NOT is_last AND left_ms < ${due} AND ${due} <= next_ms`),
        select(
          [announced, '0'],
          'seen_ms',
          `${includePresent} AND ${isOpenThen} AND ${due} < ${announced} AND ${due} <= coalesce(left_ms, ${NEVER_MS})`,
        ),
      ];
    case 'exit':
      return [
        select(
          ['end_ms', 'CASE WHEN end_ms = left_ms THEN left_seq END'],
          'seen_ms',
          'is_last',
          "CASE WHEN left_ms IS NULL THEN 'silence' ELSE 'left' END AS reason, iso(left_ms) AS leftAt",
        ),
      ];
  }
}

const fieldOf = ({ scenario: { body } }: RuleVersion): string | undefined =>
  'field' in body ? body.field : undefined;

const whereSql = (scenario: Scenario, { source }: SourceTables): string =>
  patternSql('where' in scenario ? scenario.where : undefined, ([, ...path]) =>
    eventField('fields', source.fields, path),
  );

/** The events that the scenario saw, each with the `value` that it follows. Its `where` is the one then in force. */
export function seenSql(rule: RuleVersion, tables: SourceTables): string {
  const passesWhere = rule.scenarioLife.map(
    ({ value, ...span }) =>
      `(${tables.during(span, 'coalesce(late_at_ms, time_ms)')} AND ${whereSql(value.body, tables)})`,
  );
  const field = fieldOf(rule);
  const value = field === undefined ? "'1'::JSON" : `json_extract(fields, ${pointerTo(field)})`;
  return `(
    SELECT *, time_ms AS fired_ms, ${value} AS value FROM events
    WHERE (${joined('OR', passesWhere)}) AND json_type(${value}) <> 'NULL')`;
}

function eventFirings(
  scenario: Exclude<Scenario, { kind: VisitKind }>,
  rule: RuleVersion,
  tables: SourceTables,
): string[] {
  const { params, includePresent } = rule.subscription.body;
  const [field, seen] = [fieldOf(rule), seenSql(rule, tables)];
  // What fires on a remembered event asks that it pass the `where` of that time too.
  const where = whereSql(scenario, tables);
  const life = 'WINDOW life AS (PARTITION BY subject ORDER BY seq)';
  const common = 'shard, subject, fired_ms, fields, seq AS event_seq';
  const lastReading = (of: string): string =>
    `CASE WHEN time_ms - lag(time_ms) OVER life < ${READING_LIFETIME_MS} THEN lag(${of}) OVER life END`;
  const previous = `${lastReading(`json_object(${literal(field)}, value)`)} AS previous`;
  switch (scenario.kind) {
    case 'change': {
      const same = (of: string): string =>
        `coalesce(number_in(${of})::VARCHAR, 'text ' || text_in(${of}), json(${of})::VARCHAR)`;
      return [
        `SELECT ${common}, ${previous} FROM ${seen} ${life}
         QUALIFY coalesce(${lastReading(same('value'))} <> ${same('value')}, ${scenario.fireOnFirst})`,
      ];
    }
    case 'threshold': {
      const numbers = `${seen} WHERE number_in(value) IS NOT NULL`;
      const announced = announcedSql(rule, tables);
      return [
        `SELECT ${common}, ${previous}, ${lastReading('number_in(value)')} AS before, number_in(value) AS after FROM ${numbers} ${life}`,
        `FROM (SELECT DISTINCT ON (subject) shard, subject, ${announced} AS fired_ms, fields, number_in(value) AS after
         FROM ${numbers} AND ${includePresent} AND time_ms < ${announced} AND ${announced} - time_ms < ${READING_LIFETIME_MS}
         ORDER BY subject, seq DESC) WHERE ${where}`,
      ];
    }
    case 'total': {
      const period = `date_trunc('${scenario.period}', timezone(${literal(tables.source.timeZone ?? 'UTC')}, to_timestamp(time_ms // 1000)))`;
      const sum = `sum(amount) OVER (PARTITION BY subject, ${period} ORDER BY seq)`;
      return [
        `SELECT ${common}, (${sum})::DOUBLE AS total, total AS after, (${sum} - amount)::DOUBLE AS before
         FROM (SELECT *, try_cast(number_in(value) AS DECIMAL(38, 9)) AS amount FROM ${seen}) WHERE amount IS NOT NULL`,
      ];
    }
    case 'absence': {
      const due = `time_ms + ${1000 * (params.seconds ?? 0)}`;
      return [
        `SELECT shard, subject, ${due} AS fired_ms, fields FROM ${seen} ${life} QUALIFY coalesce(lead(time_ms) OVER life >= ${due}, true) AND ${where}`,
      ];
    }
    case 'event':
      return [`SELECT ${common} FROM ${seen}`];
  }
}

async function partsOf(rule: RuleVersion, tables: SourceTables): Promise<string[]> {
  const [{ subscriber, body }, scenario] = [rule.subscription, rule.scenario.body];
  if (!isOfVisits(scenario)) return eventFirings(scenario, rule, tables);
  const parts: string[] = [];
  for (const fence of body.params.fences ?? []) {
    const stretches = await stretchesTable(ownedKey(subscriber, fence), tables);
    parts.push(...visitFirings(scenario.kind, rule, fence, stretches, tables));
  }
  return parts;
}

export async function firingsSql(rule: RuleVersion, tables: SourceTables): Promise<string> {
  return [BLANK, ...(await partsOf(rule, tables))].map((part) => `(${part})`).join(' UNION ALL BY NAME ');
}
