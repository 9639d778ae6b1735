/** What the archive makes of live tags, in SQL and in a rerun, against what the core saw when it read the same log. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { EVENT_ORDER, TABLES } from '../archiver/archive/tables.ts';
import { Course } from '../archiver/course.ts';
import { unknownTagsAt } from '../archiver/explain/unknown-tags.ts';
import { computeExpected } from '../archiver/reconcile/expected.ts';
import { LIVE_MACROS, makeLiveValues } from '../archiver/reconcile/live-values.ts';
import { PATTERN_MACROS } from '../archiver/reconcile/pattern-sql.ts';
import { GEOMETRY_MACROS } from '../archiver/reconcile/places.ts';
import { ruleVersionsOf } from '../archiver/reconcile/rules.ts';
import { SourceTables } from '../archiver/reconcile/source-tables.ts';
import { Versions } from '../archiver/reconcile/versions.ts';
import { bookOf } from '../archiver/rerun.ts';
import { standstillFinder } from '../archiver/standstills.ts';
import { Workspace } from '../archiver/workspace.ts';
import { DAY_MS } from '../shared/time/calendar.ts';
import {
  CALLS,
  KINDS,
  ONLY_SHARD,
  playTwoSources,
  SOURCES,
  START_MS,
  SUBSCRIPTIONS,
  TAGS,
  USAGE,
} from './support/two-sources.ts';

const SEED = Number(process.env.SEED ?? 33);
const folder = mkdtempSync(join(tmpdir(), 'weir-archived-live-tags-'));
afterAll(() => rmSync(folder, { recursive: true }));
const context = {
  queryMemoryMb: 1024,
  scratchFolder: folder,
  signal: new AbortController().signal,
};

const withRows = (rows, work) =>
  Workspace.use(context, async (workspace) => {
    await workspace.loadRows('sourced', { source: 'BIGINT', ...TABLES.events.columns }, rows);
    return work(workspace);
  });

/** `work` gets a function that computes one subscription, and returns how many of its firings are undecided. */
const withSql = (played, { usageFromMs }, work) =>
  withRows(played.rows, async (workspace) => {
    const versions = new Versions(played.changes);
    const feedOf = (serial) => ({
      serial,
      source: SOURCES[serial],
      events: serial === CALLS ? 'events' : 'usage',
      timelines: [played.timelines.get(serial)],
      standstills: [played.standstills],
      renamedBy: [],
      wholeFromMsFor: () => (serial === USAGE ? usageFromMs : undefined),
    });
    for (const { serial, events } of [CALLS, USAGE].map(feedOf)) {
      await workspace.run(`CREATE TABLE ${events} AS SELECT *, row_number() OVER (ORDER BY ${EVENT_ORDER}) AS seq
        FROM sourced WHERE source = ${serial} AND time_ms >= ${serial === USAGE ? (usageFromMs ?? 0) : 0}`);
    }
    await workspace.run(PATTERN_MACROS + GEOMETRY_MACROS + LIVE_MACROS);
    const tables = new SourceTables({
      ...{
        workspace,
        store: played.store,
        versions,
        layout: ONLY_SHARD,
        source: SOURCES[CALLS],
        sourceSerial: CALLS,
      },
      timelines: feedOf(CALLS).timelines,
      loadFeed: async (_, serial) => feedOf(serial),
    });
    const compute = async (key) => {
      const delivered = matchesOf(played, key).map(({ subject, timeMs, data }) => ({
        subject,
        time_ms: timeMs,
        fence: data.fence,
      }));
      await workspace.loadRows(
        'delivered',
        { subject: 'VARCHAR', time_ms: 'BIGINT', fence: 'VARCHAR' },
        delivered,
      );
      return computeExpected(
        ruleVersionsOf(key, 'calls', versions),
        { fromMs: 0, computedFromMs: 0, toMs: played.clocksMs[CALLS] },
        tables,
      );
    };
    return work(compute, tables);
  });

const matchesOf = ({ matches }, key) =>
  matches.filter(({ subscriber, data }) => `${subscriber}/${data.subscription}` === key);

/** Compares every tag at every firing, but where the SQL says that it cannot tell. Returns the share of those. */
function compareValues(played, options = {}) {
  return withSql(played, options, async (compute, tables) => {
    const { workspace } = tables;
    await workspace.run(
      'CREATE TABLE every_kind (kind VARCHAR, shard INTEGER, subject VARCHAR, fired_ms BIGINT, event_seq BIGINT)',
    );
    for (const kind of KINDS) {
      await compute(`acme/${kind}`);
      await workspace.run(
        `INSERT INTO every_kind SELECT '${kind}', shard, subject, fired_ms, event_seq FROM fired`,
      );
    }
    await workspace.run(
      'CREATE OR REPLACE TABLE fired AS SELECT row_number() OVER () AS firing, * FROM every_kind',
    );
    let [unknownCount, count] = [0, 0];
    for (const tag of Object.keys(TAGS)) {
      await makeLiveValues('live', tag, 1, tables);
      const rows = await workspace.rows(
        "SELECT concat_ws(' ', kind, subject, fired_ms) AS at, value, is_unknown FROM fired JOIN live USING (firing)",
      );
      const unknown = new Set(rows.flatMap(({ at, is_unknown }) => (is_unknown ? at : [])));
      const known = (pairs) =>
        pairs.flatMap(([at, value]) => (unknown.has(at) ? [] : `${at} ${value}`)).sort();
      const seen = KINDS.flatMap((kind) =>
        matchesOf(played, `acme/${kind}`).map(({ subject, timeMs, data }) => [
          `${kind} ${subject} ${timeMs}`,
          data.tags[tag] ?? null,
        ]),
      );
      expect(known(rows.map(({ at, value }) => [at, JSON.parse(value)])), tag).toEqual(known(seen));
      unknownCount += rows.length - known(seen).length;
      count += rows.length;
    }
    expect(count).toBeGreaterThan(5000);
    return unknownCount / count;
  });
}

describe.each([
  ['stalls and late events', false, 0.1],
  ['edits and pauses too', true, 0.35],
])('two sources with %s', async (_, hasEdits, mostUnknown) => {
  const played = await playTwoSources(folder, { seed: SEED + Number(hasEdits) * 1000, steps: 70, hasEdits });

  test('the SQL has the value that each match saw, of every kind of tag at every kind of firing', async () => {
    expect(played.standstills.length).toBeGreaterThan(0);
    expect(await compareValues(played)).toBeLessThan(mostUnknown);
  });

  test('a rerun makes the same matches with the same values, but where explain says that it cannot tell', () =>
    withRows(played.rows, async (workspace) => {
      const again = [];
      const rerun = await played.openRerun((match) => again.push(match));
      const course = new Course(CALLS, [...played.switches, ...played.standstills], played.clocksMs);
      for (const row of await workspace.rows(await course.rowsSql(workspace, 'true'))) {
        await course.enter(rerun, row.leg);
        rerun.add(row);
      }
      await course.enter(rerun);
      const grounds = {
        ...played,
        book: bookOf(played.changes),
        sourceSerial: CALLS,
        findStandstill: standstillFinder(played.standstills, CALLS),
        wholeFromMs: new Map(),
        unkeptChanges: new Set(),
      };
      const isSure = (match) => {
        const events = played.rows.filter(({ subject }) => subject === match.subject);
        return unknownTagsAt({ ...grounds, events }, { ...match, tags: {} }).length === 0;
      };
      const texts = (matches) =>
        matches
          .filter(isSure)
          .map(({ subject, timeMs, data }) => JSON.stringify([subject, timeMs, data]))
          .sort();
      expect(texts(played.matches).length).toBeGreaterThan(300);
      expect(texts(again)).toEqual(texts(played.matches));
    }));
});

describe.each([
  ['a whole archive', undefined],
  ['an archive that lacks the first days', START_MS + 2 * DAY_MS],
])('with %s', async (_, usageFromMs) => {
  const played = await playTwoSources(folder, { seed: SEED + 2000, steps: 70 });

  test.each(Object.keys(SUBSCRIPTIONS).slice(KINDS.length))('the SQL expects what %s matched', (key) =>
    withSql(played, { usageFromMs }, async (compute, { workspace }) => {
      const undecidedCount = await compute(key);
      const expected = await workspace.rows('SELECT subject, fired_ms AS time_ms FROM expected ORDER BY ALL');
      expect(expected).toEqual(await workspace.rows('SELECT subject, time_ms FROM delivered ORDER BY ALL'));
      expect(expected.length).toBeGreaterThan(5);
      if (usageFromMs !== undefined) expect(undecidedCount).toBeGreaterThan(0);
    }),
  );
});
