import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { Subjects } from '../matcher/core/state/subjects.ts';
import { evaluate } from './reference/evaluate.ts';
import { runCore } from './support/core.ts';
import { randomScript } from './support/random-scripts.ts';
import { seeded } from './support/seeded.ts';

/** Multiplies the number of scripts, for a longer search. */
const SCALE = Number(process.env.WEIR_PROPERTY_SCALE ?? 1);
const EVERYTHING = { hasChanges: true, hasLateEvents: true };
const OVER_YEARS = { ...EVERYTHING, hasLongGaps: true };
const KEYED = { ...EVERYTHING, hasEventKey: true };
const KEYED_OVER_YEARS = { ...KEYED, hasLongGaps: true };

function forScripts(runCount, features, check) {
  const seeds = fc.noBias(fc.noShrink(fc.nat()));
  const lengths = fc.noBias(fc.integer({ min: 0, max: 120 }));
  const property = fc.property(seeds, lengths, (seed, length) => {
    check(randomScript({ seed, length, ...features }), seeded(seed + 1));
  });
  fc.assert(property, { seed: 20260501, numRuns: runCount * SCALE });
}

const sortKeys = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;
const lines = (matches) => matches.map((match) => JSON.stringify(match, sortKeys));

function expectSame(actual, expected) {
  const missing = lines(expected);
  const extra = lines(actual).filter(
    (line) => !missing.includes(line) || !missing.splice(missing.indexOf(line), 1),
  );
  expect([...missing.map((line) => `missing ${line}`), ...extra.map((line) => `extra ${line}`)]).toEqual([]);
}

const ALWAYS = [
  ...['enter', 'dwell', 'exit', 'event', 'change', 'threshold', 'total', 'absence'],
  ...['left', 'silence', 'return in grace', 'dwell on return', 'timer at an event', 'no position'],
  ...['filtered', 'not where', 'no value', 'own value', 'out of time', 'cooldown', 'once per subject'],
  ...['present enter', 'present dwell', 'present threshold'],
];
const WITH_CHANGES = ['state kept', 'already inside', 'fenced out', 'cut short', 'used again'];
const WITH_LATE_EVENTS = ['late', 'stale', 'forgotten period'];
const WITH_LONG_GAPS = [
  ...['change', 'threshold', 'total', 'absence', 'cooldown'].map((part) => `${part} expired`),
  'subject forgotten',
];
const WITH_KEYS = ['repeat', 'late repeat', 'no key', 'key ended', 'keys forgotten', 'keys kept longer'];

describe('the core equals the reference', () => {
  test.each([
    ['under a fixed config', {}, []],
    ['with late events', { hasLateEvents: true }, WITH_LATE_EVENTS],
    ['while the config changes', { hasChanges: true }, WITH_CHANGES],
    ['with late events while the config changes', EVERYTHING, [...WITH_CHANGES, ...WITH_LATE_EVENTS]],
    ['over years, in which state expires', OVER_YEARS, WITH_LONG_GAPS],
    ['with records that are sent again', KEYED, WITH_KEYS],
    ['with records that are sent again over years', KEYED_OVER_YEARS, [...WITH_KEYS, 'keys expired']],
    [
      'with chosen fields',
      { ...EVERYTHING, choosesFields: true },
      ['field left out of event', 'field left out of previous'],
    ],
  ])('%s', (_, features, corners) => {
    const scriptsReaching = {};
    forScripts(200, features, (script) => {
      const { matches, seen, repeatCount } = evaluate(script);
      const run = runCore(inOnePackEach(script));
      const actual = run.matches.map(({ subject, time, data }) => ({
        subject,
        time,
        data,
      }));
      expectSame(actual, matches);
      expect(run.shards[0].sourceStatuses()[0].repeats).toBe(repeatCount);
      for (const corner of Object.keys(seen)) scriptsReaching[corner] = (scriptsReaching[corner] ?? 0) + 1;
    });
    expect([...ALWAYS, ...corners].filter((corner) => !(scriptsReaching[corner] >= 5))).toEqual([]);
  });
});

test("a subject's matches come in order of time, and a visit's as enter, dwell, exit", () => {
  const stages = ['weir.enter', 'weir.dwell', 'weir.exit'];
  forScripts(120, { hasChanges: true }, (script) => {
    const { matches } = runCore(inOnePackEach(script), { shardCount: 2 });
    const lastTime = new Map();
    const exited = new Set();
    for (const { subject, time, type, data } of matches) {
      expect(time >= (lastTime.get(subject) ?? '')).toBe(true);
      lastTime.set(subject, time);
      // A visit of no length can be followed by another that looks the same.
      if (!stages.includes(type) || time === data.visit.enteredAt) continue;
      const visit = JSON.stringify([subject, data.fence, data.visit.enteredAt]);
      if (type === 'weir.exit') exited.add(visit);
      else expect(exited).not.toContain(visit);
    }
  });
});

test('no two matches share an id', () => {
  forScripts(120, EVERYTHING, (script) => {
    const { matches } = runCore(inOnePackEach(script));
    const ids = matches.map(({ id }) => id);
    expect(matches.filter(({ id }) => ids.indexOf(id) !== ids.lastIndexOf(id))).toEqual([]);
  });
});

/** The same log as another intake might have written it. Packs end only between records. */
function repack({ steps, timeZone }, { below, chance, pick }, interleaves) {
  const repacked = [];
  const sent = [[], [], []];
  let records = [];
  let clockMs;
  const send = (list) => {
    for (let rest = [...list]; rest.length > 0; )
      repacked.push({ type: 'pack', events: rest.splice(0, 1 + below(6)).flat() });
  };
  const flush = () => {
    const lanes = sent.map((_, lane) => records.filter(([first]) => first.lane === lane));
    if (interleaves) records = records.map(() => pick(lanes.filter((lane) => lane.length > 0)).shift());
    for (const record of records) sent[record[0].lane].push(record);
    // An intake that restarts sends a lane again from some earlier offset, and runs on into what is new.
    const again = chance(0.3)
      ? pick(sent)
          .filter((record) => !records.includes(record))
          .slice(-1 - below(8))
      : [];
    send([...again, ...records]);
    if (chance(0.2)) send(records);
    records = [];
  };
  for (const step of steps) {
    if (step.type === 'event') {
      const last = records.at(-1);
      if (last?.[0].lane === step.event.lane && last[0].offset === step.event.offset) last.push(step.event);
      else records.push([step.event]);
      continue;
    }
    flush();
    if (step.type === 'clock') {
      const spanMs = step.clockMs - (clockMs ?? step.clockMs);
      // Slices come in any order, since a clock from behind must change nothing.
      for (let count = below(4); count > 0; count--) {
        repacked.push({
          type: 'clock',
          clockMs: step.clockMs - Math.max(0, (spanMs * below(7)) / 6 - below(2)).toFixed(),
        });
      }
      clockMs = step.clockMs;
    }
    repacked.push(step);
  }
  return { steps: repacked, timeZone };
}

/** Leaves a record whole, as intake does. */
const inOnePackEach = (script) =>
  repack(script, { below: () => 0, chance: () => false, pick: ([first]) => first }, false);

describe('no match, and no id, depends on', () => {
  test('pack sizes, repeats, the shard count or the slicing of the clock', () => {
    forScripts(100, EVERYTHING, (script, random) => {
      const { matches } = runCore(repack(script, random, false), { shardCount: 1 + random.below(5) });
      expectSame(matches, runCore(inOnePackEach(script)).matches);
    });
  });

  test('the interleaving of lanes, if no event is late', () => {
    forScripts(80, { hasChanges: true }, (script, random) => {
      expectSame(runCore(repack(script, random, true)).matches, runCore(inOnePackEach(script)).matches);
    });
  });

  test('whether the clock moves on the way or only at the end', () => {
    forScripts(80, {}, (script) => {
      const { steps } = inOnePackEach(script);
      const atOnce = steps.filter((step) => step.type !== 'clock' || step === steps.at(-1));
      expectSame(runCore({ ...script, steps: atOnce }).matches, runCore({ ...script, steps }).matches);
    });
  });

  test.each([
    ['when expired state is swept away', OVER_YEARS],
    ['when expired event keys are swept away', KEYED_OVER_YEARS],
  ])('%s', (_, features) => {
    forScripts(60, features, (script, random) => {
      const { matches } = runCore(repack(script, random, false), { restoreEvery: 1 + random.below(9) });
      const neverSweeping = vi.spyOn(Subjects.prototype, 'sweep').mockReturnValue(true);
      try {
        expectSame(runCore(inOnePackEach(script)).matches, matches);
      } finally {
        neverSweeping.mockRestore();
      }
    });
  });

  test.each([
    ['splitting the shards, once or twice', EVERYTHING],
    ['splitting the shards while state expires', OVER_YEARS],
    ['splitting the shards while they remember event keys', KEYED],
  ])('%s', (_, features) => {
    const totals = (shards) => {
      const sums = {};
      const add = (name, counts) => {
        for (const [key, count] of Object.entries(counts))
          sums[`${name} ${key}`] = (sums[`${name} ${key}`] ?? 0) + count;
      };
      for (const shard of shards) {
        for (const [serial, counts] of shard.counts.bySerial) add(serial, counts);
        for (const { events, late, stale, unplaced, repeats } of shard.sourceStatuses())
          add('source', { events, late, stale, unplaced, repeats });
      }
      return sums;
    };
    forScripts(50, features, (script, random) => {
      const log = repack(script, random, false);
      const splitsAfter = [random.below(log.steps.length), random.maybe(0.6, random.below(log.steps.length))];
      const plain = runCore(log);
      const split = runCore(log, { splitsAfter, restoreEvery: random.pick([5, Infinity]) });
      expect(split.shards.length).toBeGreaterThan(1);
      expectSame(split.matches, plain.matches);
      expect(totals(split.shards)).toEqual(totals(plain.shards));
    });
  });

  test.each([
    ['restoring after every step, with a compacted history', 60, { restoreEvery: 1 }],
    ['restoring now and then', 80, { restoreEvery: 7 }],
    ['restoring what was checkpointed ahead', 80, { restoreEvery: 5, checkpointsAhead: true }],
    ['the same while state expires', 40, { restoreEvery: 5, checkpointsAhead: true }, OVER_YEARS],
    ['stopping within an advance, and restoring there', 40, { maxMatches: 1 }],
    ['a book that is ahead of the shard', 200, { isBookAhead: true }],
    ['a book that forgets all it may', 80, { forgets: true }],
    ['restoring event keys after every step', 40, { restoreEvery: 1 }, KEYED],
    ['stopping among repeats, and restoring there', 30, { maxMatches: 1 }, KEYED],
  ])('%s', (_, runCount, options, features = EVERYTHING) => {
    forScripts(runCount, features, (script, random) => {
      const log = repack(script, random, false);
      const joinsMarkers = random.chance(0.5);
      const plain = runCore(log, { joinsMarkers });
      const other = runCore(log, { joinsMarkers, ...options });
      expectSame(other.matches, plain.matches);
      expect(other.shards[0].sourceStatuses()).toEqual(plain.shards[0].sourceStatuses());
      expect(other.shards[0].counts.bySerial).toEqual(plain.shards[0].counts.bySerial);
    });
  });
});

test('stops leave out only matches that they cover, and change no other, whatever the cooldowns', () => {
  let leftOutCount = 0;
  forScripts(80, EVERYTHING, (script, random) => {
    const log = repack(script, random, false);
    const made = new Map();
    const plain = runCore(log, {
      onMatch: (match, id, shard) =>
        made.set(id, { ...match, turnMs: Math.max(match.timeMs, shard.sourceStatuses()[0].clockMs ?? 0) }),
    });
    const stopped = runCore(log, {
      ...random.pick([{}, { restoreEvery: 3 }, { maxMatches: 1 }]),
      beforeCall(shard) {
        const { book, number } = shard.config;
        for (const subscription of random.some(
          [...book.entities.subscription.allAt(number).values()],
          0.15,
        )) {
          if (shard.stops.open.has(subscription.serial)) shard.stops.end(subscription.serial);
          else shard.stop(subscription, 'held');
        }
      },
    });
    stopped.checkpoint();
    const [{ stops, config }] = stopped.shards;
    const recorded = new Map([...stops.checkpointed.values()].flat());
    const living = [...config.book.entities.subscription.allAt(config.number).values()].map(
      ({ serial }) => serial,
    );
    const sentIds = new Set(stopped.matches.map(({ id }) => id));
    expectSame(
      stopped.matches,
      plain.matches.filter(({ id }) => sentIds.has(id)),
    );
    const leftOut = [...made].flatMap(([id, match]) =>
      sentIds.has(id) || !living.includes(match.subscriptionSerial) ? [] : match,
    );
    const isCovered = ({ subscriptionSerial, turnMs, isAnnouncement }) =>
      !isAnnouncement &&
      recorded
        .get(subscriptionSerial)
        ?.some(({ fromMs, toMs }) => fromMs <= turnMs && turnMs <= (toMs ?? Infinity));
    expect(leftOut.filter((match) => !isCovered(match))).toEqual([]);
    leftOutCount += leftOut.length;
  });
  expect(leftOutCount).toBeGreaterThan(200);
});
