import { expect, test } from 'vitest';
import { evaluate } from './reference/evaluate.ts';
import { runCore } from './support/core.ts';
import { scriptOfTwo } from './support/script-of-two.ts';

const SCALE = Number(process.env.WEIR_PROPERTY_SCALE ?? 1);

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
