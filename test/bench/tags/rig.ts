/** A real stack with two matchers, a source of probes, and one subscriber. */
import { createReadStream, createWriteStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { expect } from 'vitest';
import { ApiClient } from '../../../infra/client/api-client.ts';
import { cutFor } from '../../../shared/storage/shard-files.ts';
import { eventually } from '../../support/eventually.ts';
import { connect, ok } from '../../support/live.ts';
import { startStack } from '../../support/stack.ts';

export const SHARDS = 16;
const LOAD_TIMEOUT_MS = 3_600_000;

/** `VmRSS` is what a process holds now, and `VmHWM` the most that it ever has. */
export function memoryBytes(pid, measure) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Number(new RegExp(`${measure}:\\s*(\\d+) kB`).exec(status)[1]) * 1024;
}

export async function withRig(use) {
  const stack = await startStack({ matchers: 2, shards: SHARDS, isMeasured: true });
  let weir;
  try {
    weir = await connect(stack);
    const { gatewayUrl, admin: credentials, pids } = stack.info();
    const { admin } = weir;
    const tableFile = join(stack.directory, 'table.csv');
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
      const job = await eventually(check, LOAD_TIMEOUT_MS);
      expect(job).toMatchObject({ status: 'succeeded', attempts: 1 });
      return { job, builtAtMs };
    }

    const result = await use({
      weir,
      shop: await weir.subscriber('shop'),
      pids,

      /** Before any traffic: making the table is no part of loading it. */
      async write(people) {
        await pipeline(people.csv(), createWriteStream(tableFile, { flush: true }));
      },

      /** The table that was written last. */
      async load(people) {
        const startedAtMs = performance.now();
        const table = createReadStream(tableFile, { highWaterMark: 2 ** 20 });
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
        const folder = join(stack.env.WEIR_STORAGE, 'tag-set', cutFor(`${job.id}-1`, SHARDS));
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
