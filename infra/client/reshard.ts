import { adminAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';
import { followJob, type Job, Progress } from './follow-job.ts';

function describe({ status, progress }: Job, isGrowing: boolean): string {
  if (status === 'queued' && isGrowing)
    return 'Waiting for the last resharding to end, which needs the matchers and the archiver';
  return progress < 1 ? "Creating the new shards' topics" : 'Waiting for the matchers to split the shards';
}

export async function reshard(shards: number, options: AccessOptions): Promise<void> {
  const api = adminAccess(options);
  const { growingFrom } = await api.call<{ growingFrom?: number }>('GET', '/v1/cluster');
  const { job } = await api.call<{ job: string }>('PUT', '/v1/cluster', { shards });
  await followJob(api, job, new Progress(), (state) => describe(state, growingFrom !== undefined));
  console.log(`The cluster has ${shards} shards.`);
}
