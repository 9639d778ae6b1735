/**
 * What one subscriber may do, under the default quotas. Each gets the city and a subscriber of its own, checks its
 * results, and answers with a `note` on what it was allowed and what it got.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../../../support/seeded.ts';
import { startMeter, sum, until } from '../meter.ts';
import { figure } from '../table.ts';
import { ok } from '../weir-setup.ts';
import { cityRing } from '../workload.ts';
import { EVENTS_A_SECOND, ofType, SCENARIOS, VILLAGE } from './city.ts';

const LONG_WAIT = { everyMs: 1000, limitMs: 1_200_000 };
/** Longer than a checkpoint's interval and the source's lateness together. */
const STEADY_MS = 20_000;
const JSON_BODY = { 'content-type': 'application/json' };

const range = (length) => Array.from({ length }, (_, index) => index);
const polygon = (ring) => ({ geometry: { type: 'Polygon', coordinates: [ring] } });
const secondsSince = (startMs) => figure((performance.now() - startMs) / 1000);

function requireThat(isSo, what) {
  if (!isSo) throw new Error(`it is not so that ${what}`);
}

/** Makes the calls in turn, waiting when it is told to, until a quota refuses one. Answers with how many passed. */
async function untilRefused(count, call) {
  for (let index = 0; index < count; ) {
    const answer = await call(index);
    if (answer.status === 403) return index;
    if (answer.status === 429) await sleep(1000 * Number(answer.headers.get('retry-after')));
    else if (await ok(answer)) index++;
  }
  return count;
}

const storeCityWide = ({ size }, { api }, count) =>
  untilRefused(count, (index) => api.put(`/v1/fences/city-${index}`, polygon(cityRing(size, 4 + index))));

async function recordCount({ bench }, topic) {
  return sum((await bench.topics.ends([topic])).map(({ offset }) => offset));
}

async function backtest({ api }, subscription) {
  const { headers, status, body } = await api.post('/v1/backtests', { subscription, hours: 1 });
  await ok({ status, body });
  const path = headers.get('location');
  const hasEnded = async () => {
    const answer = await ok(api.get(path));
    return !['queued', 'running'].includes(answer.status) && answer;
  };
  return { path, ended: () => until('a backtest has ended', hasEnded, { ...LONG_WAIT, everyMs: 200 }) };
}

export const ABUSES = {
  fences: {
    what: '1,000 city-wide fences, with a subscription to each',
    async run(city, hog) {
      const stored = await storeCityWide(city, hog, 1000);
      const used = await untilRefused(stored, (index) =>
        hog.api.post('/v1/subscriptions', {
          id: `stay-${index}`,
          scenario: SCENARIOS.dwell,
          params: { fences: [`city-${index}`], seconds: 3600 },
        }),
      );
      await hog.untilActive(`stay-${used - 1}`);
      await sleep(STEADY_MS);
      return { note: `${figure(stored)} were stored and ${figure(used)} subscribed to` };
    },
  },

  unused: {
    what: '100 such fences, with no grant',
    body: { grants: {} },
    async run(city, hog) {
      const stored = await storeCityWide(city, hog, 100);
      await sleep(STEADY_MS);
      return { note: `${stored} were stored` };
    },
  },

  broadcasts: {
    what: 'four `includePresent` subscriptions on everyone',
    async run(city, hog) {
      const { subjects } = city.size;
      const ids = range(4).map((index) => `all-${index}`);
      await storeCityWide(city, hog, 1);
      const startMs = performance.now();
      const common = { scenario: SCENARIOS.enter, params: { fences: ['city-0'] }, includePresent: true };
      for (const id of ids) await hog.subscribe({ id, channel: id, ...common });
      const counts = () => Promise.all(ids.map((id) => recordCount(city, `weir.out.${hog.id}.${id}`)));
      const untilEachHas = (count) =>
        until(
          'the broadcasts are out',
          async () => {
            for (const id of ids) requireThat((await hog.read(id)).status !== 'paused', `${id} goes on`);
            return Math.min(...(await counts())) >= count;
          },
          LONG_WAIT,
        );
      await untilEachHas(subjects);
      const note = `${figure(4 * subjects)} matches in ${secondsSince(startMs)} s`;
      const newcomers = 100;
      await city.burst(newcomers, (index) => ({ subject: subjects + index }));
      await untilEachHas(subjects + newcomers);
      requireThat(Math.max(...(await counts())) === subjects + newcomers, 'everyone is told once');
      return { note };
    },
  },

  quota: {
    what: 'over a daily quota by 1.3 matches a subject',
    body: { quotas: { matchesPerDay: 1000 } },
    async run(city, hog) {
      const count = 1000 + Math.round(1.3 * city.size.subjects);
      const topic = `weir.out.${hog.id}.${SCENARIOS.event}`;
      await hog.subscribe({ id: 'flood', scenario: SCENARIOS.event, filter: ofType('flood') });
      await hog.untilActive('flood');
      await city.burst(count, (sequence) => ({ type: 'flood', sequence }), 20_000);
      await sleep(STEADY_MS);
      const startMs = performance.now();
      await ok(city.admin.patch(`/v1/subscribers/${hog.id}`, { quotas: { matchesPerDay: null } }));

      const isSeen = new Uint8Array(count);
      const done = new AbortController();
      let seen = 0;
      const starts = (await city.bench.topics.ends([topic])).map((end) => ({ ...end, offset: 0 }));
      const signal = AbortSignal.any([done.signal, AbortSignal.timeout(LONG_WAIT.limitMs)]);
      await city.bench.topics.followFrom(starts, signal, (record) => {
        const sequence = Number(/"sequence":(\d+)/.exec(record.value().latin1Slice())[1]);
        seen += 1 - isSeen[sequence];
        isSeen[sequence] = 1;
        if (seen === count) done.abort();
      });
      requireThat(seen === count, `all ${count} matches arrive: ${seen} did`);
      await hog.untilActive('flood');
      return { note: `all ${figure(count)} came within ${secondsSince(startMs)} s of raising it` };
    },
  },

  unfiltered: {
    what: `1,000 unfiltered subscriptions at ${EVENTS_A_SECOND} events a second, then suspended`,
    async run(city, hog) {
      const made = await untilRefused(1000, (index) =>
        hog.api.post('/v1/subscriptions', { id: `every-${index}`, scenario: SCENARIOS.event }),
      );
      await sleep(2 * STEADY_MS);
      await ok(city.admin.patch(`/v1/subscribers/${hog.id}`, { suspended: true }));
      await sleep(5000);
      const meter = startMeter(city.bench.stack.info().pids.matcher);
      await sleep(10_000);
      const { cpuSeconds, wallSeconds } = meter();
      const cores = figure(cpuSeconds / wallSeconds);
      return { note: `${figure(made)} were made; 5 s after the suspension the matchers took ${cores} cores` };
    },
  },

  wildcards: {
    what: 'a filter of 9,000 `*word*` wildcards',
    async run(city, hog) {
      const random = seeded(3);
      const word = () => String.fromCharCode(...range(7).map(() => 97 + random.below(26)));
      const words = range(9000).map(word);
      const count = city.size.subjects / 2;
      const textAt = (index) => `${word()} ${index % 1000 === 0 ? words[0] : word()} ${word()}`;
      const cpuSecondsWith = async (id, some) => {
        const filter = { event: { text: some.map((each) => ({ wildcard: `*${each}*` })) } };
        await hog.subscribe({ id, scenario: SCENARIOS.event, filter });
        await hog.untilActive(id);
        const meter = startMeter(city.bench.stack.info().pids.matcher);
        await city.burst(count, (index) => ({ text: textAt(index) }));
        const hasAll = async () => (await hog.read(id)).counts.delivered >= Math.ceil(count / 1000);
        await until('the words are found', hasAll, LONG_WAIT);
        const { cpuSeconds } = meter();
        await ok(hog.api.delete(`/v1/subscriptions/${id}`));
        return cpuSeconds;
      };
      const one = await cpuSecondsWith('one', words.slice(0, 1));
      return { note: `${figure((await cpuSecondsWith('many', words)) / one)} times the CPU of one` };
    },
  },

  backtests: {
    what: 'five backtests of everything, then cancelled',
    async run(city, hog) {
      const timeModest = async () => {
        const startMs = performance.now();
        const draft = { id: 'draft', scenario: VILLAGE };
        const { status } = await (await backtest(city.modest, draft)).ended();
        requireThat(status === 'succeeded', 'the modest backtest succeeds');
        return secondsSince(startMs);
      };
      await timeModest();
      const alone = await timeModest();
      const long = [];
      for (const index of range(5))
        long.push(await backtest(hog, { id: `d${index}`, scenario: SCENARIOS.event }));
      await sleep(2000);
      const beside = await timeModest();
      const startMs = performance.now();
      for (const { path } of long) await city.admin.delete(path);
      const ends = await Promise.all(long.map(({ ended }) => ended()));
      const cancelled = ends.filter((end) => end.cancelled).length;
      requireThat(cancelled > 0, 'the admin cancels them');
      const times = `${beside} s, against ${alone} s alone`;
      return { note: `another's took ${times}; ${cancelled} were cancelled in ${secondsSince(startMs)} s` };
    },
  },

  geometry: {
    what: 'three fences of 499,000 vertices, stored and listed',
    prepare: ({ size }) => Buffer.from(JSON.stringify(polygon(cityRing(size, 499_000)))),
    async run({ bench }, { api }, body) {
      // The answers are not parsed, which would hold up this process's own measuring.
      const call = async (method, path, sent?) => {
        const headers = { ...(sent && JSON_BODY), authorization: `Bearer ${api.token}` };
        const response = await fetch(bench.stack.info().gatewayUrl + path, { method, headers, body: sent });
        if (!response.ok)
          return { status: response.status, headers: response.headers, body: await response.text() };
        for await (const _ of response.body);
        return { status: response.status, body: true };
      };
      const stored = await untilRefused(3, (index) => call('PUT', `/v1/fences/fine-${index}`, body));
      requireThat(stored > 0, 'such a fence can be stored');
      for (const _ of range(3)) await ok(call('GET', '/v1/fences'));
      return { note: `${stored} were stored` };
    },
  },
};
