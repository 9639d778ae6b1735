/** A shard that makes its broadcasts in slices, at a random pace, against one that makes each whole. */
import { expect, test, vi } from 'vitest';
import { Findings } from '../matcher/core/broadcast/findings.ts';
import { runCore } from './support/core.ts';
import { randomScript } from './support/random-scripts.ts';
import { scriptOfTwo } from './support/script-of-two.ts';
import { seeded } from './support/seeded.ts';

const SCALE = Number(process.env.WEIR_PROPERTY_SCALE ?? 1);
const EVERYTHING = { hasChanges: true, hasLateEvents: true };
const GOLD = { filter: { tags: { segment: ['gold'] } } };
const ANYONE = { filter: { tags: { quota: [{ exists: true }] } } };

/** Makes more of a script's subscriptions announce, and adds stalls, opt-outs, audiences and a second topic. */
function eventful(script, { chance, pick, below, maybe }, { mayErase = false, mayStopWaiting = false } = {}) {
  const subjects = script.steps.flatMap(({ event }) => event?.subject ?? []);
  const steps = [{ type: 'audience', id: 'few', body: GOLD }];
  const announcing = script.steps.filter(({ type, body }) => type === 'subscription' && body?.includePresent);
  const fences = new Set();
  let [clockMs, addedCount] = [0, 0];
  for (const [offset, step] of script.steps.entries()) {
    if (step.type === 'fence') fences[step.body ? 'add' : 'delete'](step.id);
    if (step.type === 'clock' && !step.isOther) clockMs = step.clockMs;
    if (step.type === 'subscription') steps.push({ ...step, topic: pick(['out', 'out', 'other']) });
    else steps.push(step.event ? { ...step, event: { ...step.event, offset } } : step);
    if (clockMs === 0) continue;

    const { body } = pick(announcing) ?? {};
    const isLasting = (id) => fences.has(id) && !script.steps.some((each) => each.id === id && !each.body);
    if (chance(0.1) && body && body.scenario !== 'spare' && (body.params.fences ?? []).every(isLasting)) {
      const startsAt = maybe(0.4, new Date(clockMs + 1000 * below(4)).toISOString());
      const audiences = pick([{}, {}, { audience: 'few' }, { excludeAudience: 'few' }]);
      const added = { ...body, startsAt, ...audiences };
      steps.push({
        type: 'subscription',
        id: `added-${addedCount++}`,
        body: added,
        topic: pick(['out', 'other']),
      });
    }
    if (chance(0.04)) steps.push({ type: 'stall', clockMs, wallMs: clockMs + 1000 * below(5) });
    if (chance(0.03)) steps.push({ type: 'opt-out', id: pick([...subjects, 'x']), body: pick([{}, null]) });
    if (chance(0.02)) steps.push({ type: 'audience', id: 'few', body: pick([GOLD, ANYONE]) });
    if (mayErase && chance(0.02)) steps.push({ type: 'erasure', subjects: subjects.slice(0, 1) });
    if (mayStopWaiting && chance(0.15)) steps.push({ type: 'stop-waiting' });
  }
  return { ...script, steps: [...steps, { type: 'stop-waiting' }] };
}

function faultsFor({ steps }, { pick, below }) {
  return pick([
    {},
    { restoreEvery: 1 + below(4) },
    { maxMatches: 1, forgets: true },
    { splitsAfter: [below(steps.length), below(steps.length)] },
    { isBookAhead: true },
  ]);
}

/** Every member of every match, by subscription and subject, in the order sent. */
function streamsOf({ made }, isCompared = (_match) => true) {
  const streams = {};
  for (const match of made.filter(isCompared)) {
    const stream = `${match.subscriptionSerial} ${match.subject}`;
    streams[stream] = [...(streams[stream] ?? []), JSON.parse(JSON.stringify(match))];
  }
  return streams;
}

/** The times of each subject's matches on each topic, in the order sent. */
function timesOnTopics({ made }) {
  const times = {};
  for (const { topic, subject, timeMs } of made)
    times[`${topic} ${subject}`] = [...(times[`${topic} ${subject}`] ?? []), timeMs];
  return times;
}

function totalsOf({ shards }) {
  const totals = {};
  for (const [serial, { matched, suppressed }] of shards.flatMap(({ counts }) => [...counts.bySerial])) {
    const [allMatched, allSuppressed] = totals[serial] ?? [0, 0];
    if (matched > 0) totals[serial] = [allMatched + matched, allSuppressed + suppressed];
  }
  return totals;
}

/** Fails unless the runs announce much, and often have to keep what they have found. */
function forSeeds(count, scriptOf, check) {
  const kept = vi.spyOn(Findings.prototype, 'add');
  try {
    let announcedCount = 0;
    for (let seed = 0; seed < count * SCALE; seed++) {
      const random = seeded(seed + 7);
      const [script, options = {}] = scriptOf(seed, random);
      const both = { ...options, joinsMarkers: random.chance(0.3) };
      const pace = { ...random, share: random.pick([0, 0.1, 0.5]) };
      const paced = runCore(script, { ...both, ...faultsFor(script, random), pace });
      check(paced, runCore(script, both), `seed ${seed}`, script);
      expect(paced.shards.flatMap((shard) => shard.broadcasting())).toEqual([]);
      announcedCount += paced.made.filter(({ isAnnouncement }) => isAnnouncement).length;
    }
    expect(announcedCount).toBeGreaterThan(count);
    expect(kept.mock.calls.length).toBeGreaterThan(count / 2);
  } finally {
    kept.mockRestore();
  }
}

const scriptOfOne = (features, more?) => (seed, random) => {
  const quota = random.pick([{ kind: 'last', field: 'level' }, { kind: 'count', days: 1 }, undefined]);
  const script = randomScript({ seed, length: 40 + random.below(80), ...features });
  return [eventful(script, random, more), { ownTags: quota ? { quota } : {} }];
};

test.each([
  ['while the config changes', EVERYTHING],
  ['while state expires', { ...EVERYTHING, hasLongGaps: true }],
])('no match, count or order depends on the pace, %s', (_, features) => {
  forSeeds(30, scriptOfOne(features), (paced, whole, seed) => {
    expect(streamsOf(paced), seed).toEqual(streamsOf(whole));
    expect(timesOnTopics(paced), seed).toEqual(timesOnTopics(whole));
    expect(totalsOf(paced), seed).toEqual(totalsOf(whole));
  });
});

test('nor does any that reads another source, even if that brings earlier events after all', () => {
  const scriptOf = (seed, random) => [
    eventful(scriptOfTwo(seed, EVERYTHING).merged, random, { mayStopWaiting: random.chance(0.5) }),
  ];
  forSeeds(20, scriptOf, (paced, whole, seed, { steps }) => {
    // A broadcast that waits cannot be finished before its subscription is paused or deleted.
    const ended = steps.flatMap(({ type, id, body, paused }) =>
      type === 'subscription' && (!body || paused) ? id : [],
    );
    const isCompared = ({ data }) => !ended.includes(data.subscription);
    expect(streamsOf(paced, isCompared), seed).toEqual(streamsOf(whole, isCompared));
  });
});

test("an erasure takes only its own subjects' announcements away", () => {
  forSeeds(12, scriptOfOne(EVERYTHING, { mayErase: true }), (paced, whole, seed, { steps }) => {
    const erased = steps.flatMap(({ subjects }) => subjects ?? []);
    const isCompared = ({ subject, isAnnouncement }) => !(isAnnouncement && erased.includes(subject));
    expect(streamsOf(paced, isCompared), seed).toEqual(streamsOf(whole, isCompared));
    expect(whole.matches, seed).toEqual(expect.arrayContaining(paced.matches));
  });
});
