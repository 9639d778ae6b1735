/** Steady events about random subjects. Each must give one match, whose tags are wholly those of one version. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { mix32, shardOf, toSubjectKey } from '../../../shared/subject.ts';
import { eventually } from '../../support/eventually.ts';
import { subjectAt } from './population.ts';
import { SHARDS } from './rig.ts';

const TICK_MS = 10;
let nextNumber = 0;

/**
 * Subscribes to the first `tagCount` tags. `versions` are the populations that may be in force.
 * Each probe notes when it was sent, how long its match took, and which version answered.
 */
export async function openTraffic({ weir, shop }, { id, versions, tagCount, eventsPerSecond }) {
  const probes = new Map();
  const faults = [];
  const { subjects, names } = versions[0];
  const answers = await shop.subscribe({
    id,
    channel: id,
    scenario: 'probe',
    tags: names.slice(0, tagCount),
  });
  await shop.matches(answers, (record) => {
    const { subject, data } = JSON.parse(String(record.value()));
    const probe = probes.get(data.event.n);
    if (!probe || probe.waitMs !== undefined) return;
    probe.waitMs = performance.now() - probe.sentAtMs;
    probe.version = versions.findIndex((people) =>
      isDeepStrictEqual(data.tags, probe.index < subjects ? people.tagsAt(probe.index, tagCount) : {}),
    );
    if (probe.version < 0 || subject !== subjectAt(probe.index)) faults.push({ subject, data });
  });

  function send(count) {
    const events = Array.from({ length: count }, () => {
      const n = nextNumber++;
      // One in a hundred is a stranger, who must get no tags.
      const index = mix32(n) % Math.ceil(subjects * 1.01);
      const shard = shardOf(toSubjectKey(subjectAt(index)), SHARDS);
      probes.set(n, { index, shard, sentAtMs: performance.now(), waitMs: undefined, version: -1 });
      return { subject: subjectAt(index), ts: Date.now(), n };
    });
    return weir.produce('probes', 0, events);
  }

  /** Sends events for as long as `work` takes, and returns their probes once every one has its match. */
  return async function during(work) {
    probes.clear();
    let isOver = false;
    const startedAtMs = performance.now();
    const sending = (async () => {
      for (; !isOver; await sleep(TICK_MS)) {
        const due = Math.floor(((performance.now() - startedAtMs) * eventsPerSecond) / 1000) - probes.size;
        if (due > 0) await send(due);
      }
    })();
    const allMatched = (sent) =>
      eventually(() =>
        expect(sent.filter(({ waitMs }) => waitMs === undefined).length, 'lost matches').toBe(0),
      );
    let outcome;
    let sent;
    try {
      outcome = await work();
      // A source's last events wait for its clock, which is no stall: so more follow those that are timed.
      sent = [...probes.values()];
      await allMatched(sent);
    } finally {
      isOver = true;
      await sending;
    }
    await allMatched([...probes.values()]);
    expect(faults.slice(0, 3), 'wrong answers').toEqual([]);
    return { outcome, probes: sent.filter(({ index }) => index < subjects) };
  };
}

/** Each shard went from one version to the other once, and never back. */
export function expectOneSwitch(probes, from, to) {
  const runs = Array.from({ length: SHARDS }, () => []);
  for (const { shard, version } of probes) {
    const run = runs[shard];
    if (run.at(-1) !== version) run.push(version);
  }
  expect(runs).toEqual(runs.map(() => [from, to]));
}

/** The longest that any one shard owed a match and gave none. Its probes must be in the order sent. */
export function longestStallMs(probes) {
  let longestMs = 0;
  for (let shard = 0; shard < SHARDS; shard++) {
    const own = probes.filter((probe) => probe.shard === shard);
    const arrivals = own.map((probe) => ({ probe, atMs: probe.sentAtMs + probe.waitMs }));
    const answered = new Set();
    let [oldestOwed, lastArrivalMs] = [0, -Infinity];
    for (const { probe, atMs } of arrivals.sort((a, b) => a.atMs - b.atMs)) {
      while (answered.has(own[oldestOwed])) oldestOwed++;
      longestMs = Math.max(longestMs, atMs - Math.max(lastArrivalMs, own[oldestOwed].sentAtMs));
      answered.add(probe);
      lastArrivalMs = atMs;
    }
  }
  return longestMs;
}

/** A wait runs from an event's sending to its match's arrival. */
export function waits(probes) {
  const sorted = Float64Array.from(probes, ({ waitMs }) => waitMs).sort();
  const at = (share) => Math.round(sorted[Math.floor((sorted.length - 1) * share)]);
  return {
    matches: sorted.length,
    medianMs: at(0.5),
    p99Ms: at(0.99),
    longestMs: at(1),
    longestStallMs: Math.round(longestStallMs(probes)),
  };
}
