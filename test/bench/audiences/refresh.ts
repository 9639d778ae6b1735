import { once } from 'node:events';
import { request } from 'node:http';
import { loadavg } from 'node:os';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { passes } from '../../../shared/filter/evaluate.ts';
import { parseFilter } from '../../../shared/filter/parse-pattern.ts';
import { ok } from '../../support/live.ts';
import { filtersOf, Person, tableOf } from './workload.ts';

const TIMEOUT_MS = 1_800_000;

/** Streams a table to the gateway, and resolves with its job once the shards have it. */
async function load(stack, admin, subjects, interval) {
  const { gatewayUrl, admin: account } = stack.info();
  const form = {
    grant_type: 'client_credentials',
    client_id: account.clientId,
    client_secret: account.clientSecret,
  };
  const token = await (
    await fetch(`${gatewayUrl}/v1/token`, { method: 'POST', body: new URLSearchParams(form) })
  ).json();
  const upload = request(`${gatewayUrl}/v1/tag-sets/people?key=msisdn`, {
    method: 'PUT',
    headers: { authorization: `Bearer ${token.access_token}`, 'content-type': 'text/csv' },
  });
  const [[answer]] = await Promise.all([once(upload, 'response'), pipeline(tableOf(subjects), upload)]);
  const { job: id } = await json(answer);
  const job = await vi.waitUntil(
    async () => {
      const job = await ok(admin.get(`/v1/jobs/${id}`));
      return job.finishedAt && job;
    },
    { timeout: TIMEOUT_MS, interval },
  );
  expect(job).toMatchObject({ status: 'succeeded', result: { subjects } });
  return job;
}

/** Resolves with all the audiences, once every size is current. */
function untilReady(client, interval) {
  const look = async () => {
    const audiences = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await ok(client.get(`/v1/audiences?limit=1000&cursor=${cursor}`));
      if (page.items.some(({ status }) => status !== 'ready')) return false;
      audiences.push(...page.items);
      cursor = page.next;
    }
    return audiences;
  };
  return vi.waitUntil(look, { timeout: TIMEOUT_MS, interval });
}

function plainSize(filter, subjects) {
  const [parsed, tags] = [parseFilter(filter), new Person()];
  const document = { tags };
  let size = 0;
  for (; tags.subject < subjects; tags.subject++) if (passes(parsed, document)) size++;
  return size;
}

/** Times from the commit of a new tag set until the API shows every size as current, then checks a sample. */
export async function measureRefresh(stack, weir, { subjects, audiences, samples, pollMs }) {
  await load(stack, weir.admin, 100, 50);
  const client = await weir.subscriber('bench');
  const filters = filtersOf(audiences);
  for (const [i, filter] of filters.entries()) await ok(client.put(`/v1/audiences/a${i}`, { filter }));
  await untilReady(client, 250);

  const job = await load(stack, weir.admin, subjects, pollMs);
  const loadAtStart = loadavg()[0];
  const views = await untilReady(client, pollMs);
  const switchedAtMs = Date.parse(job.finishedAt);
  const refreshSeconds = (Date.now() - switchedAtMs) / 1000;
  const loadAtEnd = loadavg()[0];

  expect(views).toHaveLength(audiences);
  const firstCountMs = Math.min(...views.map(({ countedAt }) => Date.parse(countedAt)));
  expect(firstCountMs).toBeGreaterThanOrEqual(switchedAtMs);
  const sampled = Array.from({ length: samples }, (_, i) => views[Math.floor((i * audiences) / samples)]);
  for (const { filter, size, sizeBelow } of sampled) {
    // Lets the HTTP client notice connections that were closed meanwhile.
    await yieldToEvents();
    const expected = plainSize(filter, subjects);
    if (size === null) expect(expected).toBeLessThan(sizeBelow);
    else expect(size, JSON.stringify(filter)).toBe(expected);
  }
  const exactSamples = sampled.filter(({ size }) => size !== null).length;
  expect(exactSamples).toBeGreaterThan(samples / 2);
  const firstSizeSeconds = (firstCountMs - switchedAtMs) / 1000;
  return {
    subjects,
    audiences,
    refreshSeconds,
    firstSizeSeconds,
    samples,
    exactSamples,
    loadAtStart,
    loadAtEnd,
  };
}

/** Times a list from its upload until every shard has it, and then the reading of its members. */
export async function measureList(weir, listed: number) {
  const client = await weir.subscriber('bench-list');
  const subjects = Array.from({ length: listed }, (_, i) => String(13_000_000_000 + 3 * i));
  const startMs = Date.now();
  const { job } = await ok(client.put('/v1/audiences/list', subjects.join('\n')));
  const hasSucceeded = async () => (await ok(client.get(`/v1/jobs/${job}`))).status === 'succeeded';
  await vi.waitUntil(hasSucceeded, { timeout: 120_000, interval: 100 });
  const loadedMs = Date.now();
  let members = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await ok(client.get(`/v1/audiences/list/members?limit=100000&cursor=${cursor}`));
    if (page === undefined) continue;
    members = members.concat(page.items);
    cursor = page.next;
  }
  const membersSeconds = (Date.now() - loadedMs) / 1000;
  expect(members.join() === subjects.join()).toBe(true);
  return { listed, listSeconds: (loadedMs - startMs) / 1000, membersSeconds };
}
