import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { ok } from '../../support/live.ts';
import { population } from './population.ts';
import { memoryBytes } from './rig.ts';
import { expectOneSwitch, openTraffic, waits } from './traffic.ts';

const USUAL_TAGS = 20;
const WIDE_TAGS = 300;

const megabytes = (bytes) => Math.round(bytes / 1e6);
const tenths = (value) => Math.round(value * 10) / 10;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function loadFigures(rig, { subjects }, { uploadSeconds, loadSeconds, storedBytes }) {
  return {
    subjects,
    uploadSeconds: tenths(uploadSeconds),
    loadSeconds: tenths(loadSeconds),
    rowsPerSecond: Math.round(subjects / loadSeconds),
    loaderPeakMB: megabytes(memoryBytes(rig.pids['tag-loader'][0], 'VmHWM')),
    storedBytesPerSubject: tenths(storedBytes / subjects),
  };
}

function growth(rig, before, subjects) {
  const grown = rig.matcherBytes().map((bytes, i) => bytes - before[i]);
  return { matcherGrowthMB: grown.map(megabytes), bytesPerSubject: tenths(sum(grown) / subjects) };
}

/** Loads each size in turn, serves the largest, then replaces it and rolls it back under traffic. */
export async function measureScale(rig, { sizes, seed, eventsPerSecond, steadySeconds }, report) {
  const peopleOf = (subjects, edition) =>
    population({ subjects, tagCount: USUAL_TAGS, seed: seed + edition });
  for (const subjects of sizes) {
    const people = peopleOf(subjects, 0);
    await rig.write(people);
    report('load', loadFigures(rig, people, await rig.load(people)));
  }
  const versions = [0, 1].map((edition) => peopleOf(sizes.at(-1), edition));
  const steady = () => sleep(steadySeconds * 1000);
  const open = (id, tagCount) => openTraffic(rig, { id, versions, tagCount, eventsPerSecond });

  const duringTagless = await open('tagless', 0);
  await duringTagless(steady);
  const before = rig.matcherBytes();
  const firstUse = await duringTagless(() => open('tagged', USUAL_TAGS));
  report('first subscription to the set', waits(firstUse.probes));
  await ok(rig.shop.delete('/v1/subscriptions/tagless'));
  const during = firstUse.outcome;
  const { probes } = await during(steady);
  expect(new Set(probes.map(({ version }) => version))).toEqual(new Set([0]));
  report('serve', { ...growth(rig, before, sizes.at(-1)), ...waits(probes) });

  async function underTraffic(name, change, from, to) {
    const run = await during(async () => {
      await steady();
      const outcome = await change();
      const inForceAtMs = performance.now();
      await steady();
      return { ...outcome, inForceAtMs };
    });
    const { builtAtMs, inForceAtMs } = run.outcome;
    expectOneSwitch(run.probes, from, to);
    expect(run.probes.filter(({ sentAtMs, version }) => sentAtMs > inForceAtMs && version !== to)).toEqual(
      [],
    );
    report(`${name}, start to end`, waits(run.probes));
    // A job's progress is recorded once a second, and looked at twice as often.
    const handover = run.probes.filter(({ sentAtMs }) => sentAtMs > builtAtMs - 2000);
    report(`${name}, preload and switch`, {
      ...waits(handover),
      matcherPeakMB: rig.matcherBytes('VmHWM').map(megabytes),
    });
    return run.outcome;
  }
  await rig.write(versions[1]);
  const reload = await underTraffic('reload', () => rig.load(versions[1]), 0, 1);
  report('load under traffic', loadFigures(rig, versions[1], reload));
  await underTraffic('rollback', rig.rollBack, 1, 0);
}

/** Loads 300 tags, and subscribes to more and more of them. */
export async function measureWidth(
  rig,
  { wideSubjects: subjects, seed, eventsPerSecond, steadySeconds },
  report,
) {
  const people = population({ subjects, tagCount: WIDE_TAGS, seed });
  await rig.write(people);
  report(`load ${WIDE_TAGS} tags`, loadFigures(rig, people, await rig.load(people)));
  let before;
  for (const tagCount of [0, 1, USUAL_TAGS, WIDE_TAGS]) {
    const id = `using-${tagCount}`;
    const during = await openTraffic(rig, {
      id,
      versions: [people],
      tagCount,
      eventsPerSecond: eventsPerSecond / 10,
    });
    const { probes } = await during(() => sleep(steadySeconds * 1000));
    expect(probes.length).toBeGreaterThan(0);
    before ??= rig.matcherBytes();
    if (tagCount > 0) report(`use ${tagCount} of ${WIDE_TAGS} tags`, growth(rig, before, subjects));
  }
}
