import { afterAll, beforeAll, expect } from 'vitest';
import { openDatabase } from '../../../shared/database/database.ts';
import { setSealingKeys } from '../../../shared/sealing/seal.ts';
import { eventually } from '../../support/eventually.ts';
import { connect, ok, withoutRepeats } from '../../support/live.ts';
import { startStack } from '../../support/stack.ts';

export const PLAIN = { scenarios: '*', tags: '*', subjectIds: 'plain' };
export const phone = (number) => String(13_900_000_000 + number);
export const phones = (from, count) => Array.from({ length: count }, (_, index) => phone(from + index));
export const secrets = [];
export let stack, weir, admin, db;

beforeAll(async () => {
  const env = {
    WEIR_CHECKPOINT_INTERVAL_MS: '300',
    WEIR_SESSION_TIMEOUT_MS: '3000',
    WEIR_ARCHIVE_INTERVAL_MS: '1000',
    WEIR_LOG_LEVEL: 'debug',
    NODE_OPTIONS: '--max-old-space-size=512',
  };
  stack = await startStack({ matchers: 2, shards: 4, env });
  setSealingKeys(stack.env);
  weir = await connect(stack);
  admin = weir.admin;
  db = openDatabase(stack.env.WEIR_POSTGRES_URL);
  await weir.upload('/v1/cells', 'cell,lon,lat\nin,120,30\nout,121,30');
});

afterAll(async () => {
  await Promise.all([weir?.close(), db?.close()]);
  await stack?.stop();
});

/** A source of its own, with the scenarios ID (every event), ID-enter and ID-change. */
export async function openFeed(id, settings = {}) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions: 1 });
  const source = {
    topics: [id],
    subject: 'id',
    time: 'ts',
    timeFormat: 'epoch-ms',
    cell: 'cell',
    fields: { n: 'number' },
    startFrom: 'earliest',
  };
  await ok(
    admin.put(`/v1/sources/${id}`, {
      ...source,
      latenessSeconds: 0,
      countryCode: '86',
      nationalLength: 11,
      ...settings,
    }),
  );
  await ok(admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
  await ok(admin.put(`/v1/scenarios/${id}-enter`, { source: id, kind: 'enter' }));
  let count = 0;
  /** The clock waits for a quiet feed, so a stranger's later event moves it on. */
  return async (subjects, atMs = undefined) => {
    const events = subjects.map((subject) => ({
      id: subject,
      ts: atMs ?? 1e12 + 1000 * (count + 1),
      cell: 'in',
      n: ++count,
    }));
    await weir.produce(id, 0, [
      ...events,
      { id: 'clock', ts: atMs ? atMs + 1 : 1e12 + 1000 * ++count, cell: 'out', n: -1 },
    ]);
  };
}

const REAL = { event: { n: [{ numeric: ['>', 0] }] } };

export async function subscribe(id, scenario, { grants = PLAIN, quotas = {}, ...body } = {}) {
  const subscriber = await weir.subscriber(id, grants, quotas);
  secrets.push(subscriber.account.clientSecret, subscriber.account.kafkaPassword);
  if (body.params) await ok(subscriber.put('/v1/fences/here', { cells: ['in'] }));
  const received = await subscriber.matches(
    await subscriber.subscribe({ id: 's', scenario, filter: REAL, ...body }),
  );
  return {
    ...subscriber,
    received,
    subjects: () =>
      withoutRepeats(received)
        .map(({ subject }) => subject)
        .sort(),
    /** Its counts, which add up, and as many distinct matches on its topic as they call delivered. */
    until: (counts) =>
      eventually(async () => {
        const expected = { delivered: 0, suppressed: 0, expired: 0, held: 0, ...counts };
        const matched = Object.values(expected).reduce((sum, count) => sum + count);
        expect((await subscriber.status('s')).counts).toEqual({ matched, ...expected });
        expect(withoutRepeats(received)).toHaveLength(expected.delivered);
      }, 40_000),
  };
}

export const setQuotas = (id, quotas) => ok(admin.patch(`/v1/subscribers/${id}`, { quotas }));

export async function finished(call) {
  const { job } = await ok(call);
  return eventually(async () => {
    const body = await ok(admin.get(`/v1/jobs/${job}`));
    expect(['succeeded', 'failed']).toContain(body.status);
    return body;
  });
}
