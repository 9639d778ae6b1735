import { beforeAll, describe, expect, it } from 'vitest';
import { CASE_PLAN, CATALOGUE } from '../../test/support/catalogue-cases.ts';
import { replayedFromMemory } from '../../test/support/replay-files.ts';
import { readPlan } from '../plans/read-plan.ts';
import { cellsCsv, inventPeople, tagsCsv } from './city.ts';
import { FEED_TOPICS, recordsOfSecond } from './feeds.ts';
import { DEMO_PLAN_FILE } from './install.ts';

const START_SECOND = Date.parse('2024-05-01T08:00:00Z') / 1000;
/** A little longer than the time between a person's top-ups. */
const SECONDS = 3900;

describe("the city's feeds", () => {
  const people = inventPeople();
  const records = Object.fromEntries(FEED_TOPICS.map((topic) => [topic, []]));
  let demo;
  let matches;
  const matchesOf = (id) => matches.filter(({ data }) => data.subscription === id);

  beforeAll(async () => {
    for (let second = START_SECOND; second < START_SECOND + SECONDS; second++) {
      for (const { topic, value } of recordsOfSecond(people, second)) records[topic].push(value);
    }
    demo = await readPlan(DEMO_PLAN_FILE);
    const subscriptions = { ...CASE_PLAN.subscriptions, ...demo.subscriptions };
    const plan = { ...CATALOGUE, fences: demo.fences, subscriptions };
    matches = await replayedFromMemory(plan, records, { cells: cellsCsv(), tags: tagsCsv(people) });
  }, 120_000);

  it("are the catalogue's topics, and fill every field that it declares", () => {
    const sources = Object.values(CATALOGUE.sources);
    expect(new Set(FEED_TOPICS)).toEqual(new Set(sources.flatMap(({ topics }) => topics)));
    for (const { topics, fields, subject, time, cell = [] } of sources) {
      const written = new Set(records[topics[0]].flatMap(Object.keys));
      expect(written).toEqual(new Set([subject, time, cell, Object.keys(fields)].flat()));
    }
  });

  it('fire every scenario, and every subscription of the demo', () => {
    const ids = [...Object.keys(CATALOGUE.scenarios), ...Object.keys(demo.subscriptions)];
    expect(ids.filter((id) => matchesOf(id).length === 0)).toEqual([]);
  });

  it('come at a modest rate, and give the demo matches in any half minute', () => {
    expect(Object.values(records).flat().length / SECONDS).toBeLessThan(120);
    const shown = Object.keys(demo.subscriptions).flatMap(matchesOf);
    const halfMinutes = new Set(shown.map(({ time }) => Math.floor(Date.parse(time) / 30_000)));
    expect(halfMinutes.size).toBe(SECONDS / 30);
    expect(shown.length / SECONDS).toBeLessThan(2);
  });

  it('move nobody by more than four towers at a time', () => {
    const last = new Map();
    let longest = 0;
    for (const { msisdn, cell, ts } of records.signalling) {
      const [row, column] = cell.split('-').map(Number);
      const before = last.get(msisdn);
      if (before?.ts === ts - 30_000) {
        longest = Math.max(longest, Math.abs(row - before.row), Math.abs(column - before.column));
      }
      last.set(msisdn, { row, column, ts });
    }
    expect(longest).toBeGreaterThan(0);
    expect(longest).toBeLessThanOrEqual(4);
  });

  it('depend only on the seed and the second', () => {
    const second = (seed) => [...recordsOfSecond(inventPeople(seed), START_SECOND + 77)];
    expect(second(1)).toEqual([...recordsOfSecond(people, START_SECOND + 77)]);
    expect(second(2)).not.toEqual(second(1));
  });
});
