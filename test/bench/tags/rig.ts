/** A real stack with two matchers, a source of probes, and one subscriber. */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { ApiClient } from '../../../infra/client/api-client.ts';
import { connect, ok } from '../../support/live.ts';
import { startStack } from '../../support/stack.ts';

export const SHARDS = 16;
const LOAD_TIMEOUT_MS = 3_600_000;

/** `VmRSS` is what a process holds now, and `VmHWM` the most that it ever has. */
export function memoryBytes(pid, measure) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Number(new RegExp(`${measure}:\\s*(\\d+) kB`).exec(status)[1]) * 1024;
}

/** A socket that never fills would keep this process from its probes for the whole upload. */
async function* yielding(chunks) {
  for (const chunk of chunks) yield await nextTurn(chunk);
}

export async function withRig(use) {
  const stack = await startStack({ matchers: 2, shards: SHARDS });
  let weir;
  try {
    weir = await connect(stack);
    const { gatewayUrl, admin: credentials, pids } = stack.info();
    const { admin } = weir;
    await weir.kafka.admin.ensureTopic({ name: 'probes', partitions: 1 });
    const source = {
      topics: ['probes'],
      subject: 'subject',
      time: 'ts',
      timeFormat: 'epoch-ms',
      latenessSeconds: 0,
    };
    await ok(admin.put('/v1/sources/probes', { ...source, fields: { n: 'number' } }));
    await ok(admin.put('/v1/scenarios/probe', { source: 'probes', kind: 'event' }));

    /** Resolves with the job once it is in force, and when it was first seen to be built. */
    async function finished(id) {
      let builtAtMs;
      const check = async () => {
        const job = await ok(admin.get(`/v1/jobs/${id}`));
        if (job.progress === 1) builtAtMs ??= performance.now();
        expect(['succeeded', 'failed']).toContain(job.status);
        return job;
      };
      const job = await vi.waitFor(check, { timeout: LOAD_TIMEOUT_MS, interval: 100 });
      expect(job).toMatchObject({ status: 'succeeded', attempts: 1 });
      return { job, builtAtMs };
    }

    const result = await use({
      weir,
      shop: await weir.subscriber('shop'),
      pids,

      async load(people) {
        const startedAtMs = performance.now();
        const table = Readable.from(yielding(people.csv()), { objectMode: false });
        const accepted = await new ApiClient(gatewayUrl, credentials).upload(
          'PUT',
          '/v1/tag-sets/crm?key=msisdn',
          table,
        );
        const acceptedAtMs = performance.now();
        const { job, builtAtMs } = await finished(accepted.job);
        expect(job.result).toMatchObject({
          subjects: people.subjects,
          tags: people.names.length,
          warnings: [],
        });
        const folder = join(stack.env.WEIR_STORAGE, 'tag-set', `${job.id}-1`);
        return {
          builtAtMs,
          uploadSeconds: (acceptedAtMs - startedAtMs) / 1000,
          loadSeconds: (performance.now() - acceptedAtMs) / 1000,
          storedBytes: readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0),
        };
      },

      rollBack: async () => finished((await ok(admin.post('/v1/tag-sets/crm/rollback'))).job),
      matcherBytes: (measure = 'VmRSS') => pids.matcher.map((pid) => memoryBytes(pid, measure)),
    });
    expect(stack.info().pids, 'no process was restarted').toEqual(pids);
    return result;
  } finally {
    await weir?.close();
    await stack.stop();
  }
}
