/** The matches that a subscription should have had: its firings, through its filters, times and cooldown. */
import type { AudienceConfig } from '../../shared/config/change.ts';
import type { Interval } from '../../shared/inquiries/inquiry.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { literal } from '../workspace.ts';
import { firingsSql } from './firings.ts';
import { eventField, joined, patternSql, pointerTo } from './pattern-sql.ts';
import { cooldownMsOf, type RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';
import { SubjectFacts } from './subject-facts.ts';
import { NEVER_MS } from './versions.ts';

function timesSql({ startsAt, endsAt, schedule }: Subscription, sourceTimeZone = 'UTC'): string[] {
  const tests = [
    `fired_ms >= ${literal(startsAt ? Date.parse(startsAt) : 0)}`,
    `fired_ms < ${literal(endsAt ? Date.parse(endsAt) : NEVER_MS)}`,
  ];
  if (schedule === undefined) return tests;
  const time = `strftime(timezone(${literal(schedule.timeZone ?? sourceTimeZone)}, to_timestamp(fired_ms // 1000)), '%H:%M')`;
  const bounds = [`${time} >= ${literal(schedule.from)}`, `${time} < ${literal(schedule.to)}`];
  return [...tests, joined(schedule.from < schedule.to ? 'AND' : 'OR', bounds)];
}

function crossingSql({ scenario, subscription }: RuleVersion, facts: SubjectFacts): string {
  const { value } = subscription.body.params;
  if (value === undefined) return 'true';
  const level =
    typeof value === 'number'
      ? literal(value)
      : `printf('%.15g', number_in(${facts.tag(value.tag)}) * ${literal(value.times)})::DOUBLE`;
  if (scenario.body.kind !== 'threshold') return `before < ${level} AND after >= ${level}`;
  const beyond = scenario.body.direction === 'above' ? '>' : '<';
  return `after ${beyond} ${level} AND NOT coalesce(before ${beyond} ${level}, false)`;
}

/** What a firing must pass. A test that reads live tags cannot be decided where one of them is unknown. */
interface Test {
  passes: string;
  liveTags: string[];
}

function testsOf(rule: RuleVersion, facts: SubjectFacts, tables: SourceTables): Test[] {
  const { body, id } = rule.subscription;
  const locate = ([root, ...path]: string[]): string => {
    if (root === 'tags') return facts.tag(path.join('.'));
    if (root === 'event' || root === 'previous')
      return eventField(root === 'event' ? 'fields' : root, tables.source.fields, path);
    if (root === 'visit') return `json_extract(visit, ${pointerTo(...path)})`;
    return `to_json(${root === 'subscription' ? literal(id) : root === 'total' ? 'total' : 'fence'})`;
  };
  const isMember = (audience: AudienceConfig): string =>
    'filter' in audience ? patternSql(audience.filter, locate) : facts.isListed(audience.directory);
  const test = (write: () => string): Test => {
    const askedBefore = facts.liveTagsAsked.length;
    return { passes: write(), liveTags: facts.liveTagsAsked.slice(askedBefore) };
  };
  return [
    ...[body.filter, rule.scenario.body.filter, rule.grants.scope].map((pattern) =>
      test(() => patternSql(pattern, locate)),
    ),
    test(() => joined('AND', timesSql(body, tables.source.timeZone))),
    test(() => crossingSql(rule, facts)),
    test(() => (rule.audience ? isMember(rule.audience) : 'true')),
    test(() => (rule.excluded ? `NOT (${isMember(rule.excluded)})` : 'true')),
    test(() => `NOT ${facts.hasOptedOut()} OR ${rule.grants.optOutExempt === true}`),
  ];
}

/** The live tags that the rule tests, or that its matches carry. */
export function liveTagsOf(rule: RuleVersion, tables: SourceTables): string[] {
  const facts = new SubjectFacts(rule, tables);
  testsOf(rule, facts, tables);
  for (const tag of rule.subscription.body.tags) facts.tag(tag);
  return facts.liveTagsAsked;
}

async function addCandidates(
  rule: RuleVersion,
  { fromMs, toMs }: Interval,
  tables: SourceTables,
): Promise<void> {
  const facts = new SubjectFacts(rule, tables);
  const tests = testsOf(rule, facts, tables);
  const mayPass = tests.map(({ passes, liveTags }) => `((${passes}) OR ${facts.lacksAnyOf(liveTags)})`);
  const lifeFromMs = rule.namesakeDeletedBy === 0 ? 0 : tables.start(rule.namesakeDeletedBy);
  const isUndecided = facts.lacksAnyOf(facts.liveTagsAsked);
  await tables.workspace.run(`
    CREATE OR REPLACE TABLE fired AS SELECT row_number() OVER () AS firing, * FROM (${await firingsSql(rule, tables)})
    WHERE ${tables.during(rule, 'fired_ms')} AND fired_ms >= ${fromMs} AND fired_ms < ${toMs}`);
  await tables.workspace.run(`
    INSERT INTO candidates
    SELECT subject, fired_ms, fence, entered_ms, ${Math.min(NEVER_MS, cooldownMsOf(rule))}, ${lifeFromMs}, ${isUndecided}
    FROM (SELECT f.*, ${await facts.columnsSql()} FROM fired f) WHERE ${joined('AND', mayPass)}`);
}

const isOneOf = (table: string, time: string): string =>
  `(subject, ${time}, coalesce(fence, '')) IN (SELECT subject, time_ms, coalesce(fence, '') FROM ${table})`;

/**
 * Makes the table `expected`. The table `delivered` must be there: a cooldown that was running at
 * `computedFromMs` is known from the subject's last match before it.
 *
 * Returns how many firings turn on a live tag that the archive cannot tell. They are left out of both tables, and
 * each begins a cooldown if it was delivered.
 */
export async function computeExpected(
  rules: readonly RuleVersion[],
  { fromMs, toMs, computedFromMs }: Interval & { computedFromMs: number },
  tables: SourceTables,
): Promise<number> {
  const { workspace } = tables;
  await workspace.run(`CREATE OR REPLACE TABLE candidates (
    subject VARCHAR, fired_ms BIGINT, fence VARCHAR, entered_ms BIGINT, cooldown_ms BIGINT, life_ms BIGINT, is_undecided BOOLEAN)`);
  for (const rule of rules.filter((each) => tables.wasInForce(each)))
    await addCandidates(rule, { fromMs: computedFromMs, toMs }, tables);
  await workspace.run(`
    CREATE OR REPLACE TABLE undecided AS SELECT subject, fired_ms AS time_ms, fence FROM candidates
      WHERE is_undecided AND fired_ms >= ${fromMs};
    DELETE FROM candidates WHERE is_undecided AND NOT ${isOneOf('delivered', 'fired_ms')}`);
  await workspace.run(`
    CREATE OR REPLACE TABLE expected AS
    WITH RECURSIVE limited AS MATERIALIZED (
      SELECT *, row_number() OVER (PARTITION BY subject ORDER BY fired_ms, fence) AS turn FROM candidates WHERE cooldown_ms > 0
    ), passed (subject, life_ms, turn, fired_ms) AS (
      SELECT subject, life_ms, 0::BIGINT, (
        SELECT max(time_ms) FROM delivered d WHERE d.subject = s.subject AND time_ms >= s.life_ms AND time_ms < ${computedFromMs})
      FROM (SELECT DISTINCT subject, life_ms FROM limited) s
      UNION ALL
      SELECT l.subject, l.life_ms, min(l.turn), min(l.fired_ms) FROM passed p
      JOIN limited l ON l.subject = p.subject AND l.life_ms = p.life_ms AND l.turn > p.turn
        AND coalesce(l.fired_ms - p.fired_ms >= cooldown_ms, true)
      GROUP BY l.subject, l.life_ms
    )
    SELECT subject, fired_ms, fence, entered_ms FROM candidates WHERE cooldown_ms = 0
    UNION ALL
    SELECT subject, l.fired_ms, fence, entered_ms FROM limited l JOIN passed USING (subject, turn);
    DELETE FROM expected WHERE fired_ms < ${fromMs} OR ${isOneOf('undecided', 'fired_ms')};
    DELETE FROM delivered WHERE ${isOneOf('undecided', 'time_ms')}`);
  const [{ count }] = await workspace.rows<{ count: number }>('SELECT count(*) AS count FROM undecided');
  return count;
}
