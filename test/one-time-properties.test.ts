import { expect, test } from 'vitest';
import { subscriptionBody } from '../shared/model/subscription.ts';
import { evaluate } from './reference/evaluate.ts';
import { runCore } from './support/core.ts';
import { randomScript } from './support/random-scripts.ts';
import { seeded } from './support/seeded.ts';

const SCALE = Number(process.env.WEIR_PROPERTY_SCALE ?? 1);
const MAX_EXACT_LATENESS_MS = 300_000;

/** A script in which some tags are the last values of a second source, and its steps merged with that source's. */
function scriptOfTwo(seed, features) {
  const { below, pick, maybe } = seeded(seed + 1);
  const script = randomScript({ seed, length: 20 + below(70), ...features });
  let clockMs = 0;
  // Each event is a record of its own, so that the other source's steps can come anywhere.
  const apart = script.steps.map((step, offset) =>
    step.event ? { ...step, event: { ...step.event, offset } } : step,
  );
  const steps = apart.filter((step) => {
    clockMs = step.clockMs ?? clockMs;
    return step.type !== 'event' || step.event.timeMs >= clockMs - MAX_EXACT_LATENESS_MS;
  });
  const liveTags = pick([['quota'], ['segment'], ['quota', 'segment']]);
  // A tag's past is kept only while it has a reader, so one of them stays.
  const body = subscriptionBody.parse({ scenario: 'lasting', tags: liveTags });
  const opening = [
    { type: 'scenario', id: 'lasting', body: { source: 'feed', kind: 'event' } },
    { type: 'subscription', id: 'lasting', body },
  ];

  const subjects = steps.flatMap(({ event }) => event?.subject ?? []);
  const timesMs = steps.flatMap((step) => step.event?.timeMs ?? step.clockMs ?? []).sort((a, b) => a - b);
  const events = timesMs
    .map((timeMs) => timeMs - pick([0, 0, 1, 500]))
    .sort((a, b) => a - b)
    .map((timeMs, offset) => {
      const fields = { quota: maybe(0.7, pick([1, 2, 3])), segment: maybe(0.5, pick(['gold', 'tin'])) };
      return {
        subject: pick([...subjects, 'x']),
        timeMs,
        lane: 0,
        offset,
        fields: JSON.parse(JSON.stringify(fields)),
      };
    });
  const others = [
    ...events.flatMap((event) => [
      { type: 'event', event },
      { type: 'clock', clockMs: event.timeMs },
    ]),
    { type: 'clock', clockMs },
  ].map((step) => ({ ...step, isOther: true }));

  const merged = [...opening];
  const left = [[...steps], others];
  for (const longest = pick([3, 30, 300]); left.some(({ length }) => length > 0); )
    merged.push(...pick(left).splice(0, below(longest)));
  const { timeZone } = script;
  const other = { liveTags, events };
  return {
    alone: { timeZone, other, steps: [...opening, ...steps] },
    merged: { timeZone, other, steps: merged },
  };
}

const sortKeys = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;

function byStream(matches) {
  const streamOf = ({ subject, data }) => `${data.subscription} ${subject}`;
  return matches.toSorted((a, b) => streamOf(a).localeCompare(streamOf(b)));
}

test.each([
  ['under a fixed config', {}],
  ['with late events while the config changes', { hasChanges: true, hasLateEvents: true }],
])('any interleaving of two sources gives the matches of the reference, %s', (_, features) => {
  const reached = new Set();
  for (let seed = 0; seed < 24 * SCALE; seed++) {
    const { alone, merged } = scriptOfTwo(seed, features);
    // A deleted subscription takes its waiting matches with it.
    const deleted = alone.steps.flatMap(({ type, id, body }) => (type === 'subscription' && !body ? id : []));
    const kept = (matches) => matches.filter(({ data }) => !deleted.includes(data.subscription));
    const lines = (matches) =>
      kept(matches)
        .map(({ subject, time, data }) => JSON.stringify({ subject, time, data }, sortKeys))
        .sort();

    const { matches, seen } = evaluate(alone);
    const plain = runCore(merged).matches;
    expect(lines(plain), `seed ${seed}`).toEqual(lines(matches));
    for (const corner of Object.keys(seen)) reached.add(corner);

    // With the other source wholly ahead nothing waits, which gives the ids and the order to keep.
    const [opening, rest] = [merged.steps.slice(0, 2), merged.steps.slice(2)];
    const ahead = [
      ...opening,
      ...rest.filter(({ isOther }) => isOther),
      ...rest.filter(({ isOther }) => !isOther),
    ];
    const expected = byStream(kept(runCore({ ...merged, steps: ahead }).matches));
    const faults = [{ restoreEvery: 1 }, { maxMatches: 1, forgets: true }, { splitsAfter: [30, 70] }][
      seed % 3
    ];
    for (const actual of [plain, runCore(merged, faults).matches])
      expect(byStream(kept(actual)), `seed ${seed}`).toEqual(expected);
  }
  expect([...reached]).toEqual(
    expect.arrayContaining(['dwell', 'absence', 'own value', 'filtered', 'cooldown', 'present threshold']),
  );
});
