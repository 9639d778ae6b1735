import { adminAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';
import { followJob, type Job, Progress } from './follow-job.ts';

function describe({ status, progress }: Job): string {
  if (status === 'queued') return 'Waiting to begin. An earlier resharding must have been archived first';
  return progress < 1 ? "Creating the new shards' topics" : 'Waiting for the matchers to split the shards';
}

export async function reshard(shards: number, options: AccessOptions): Promise<void> {
  const api = adminAccess(options);
  const { job } = await api.call<{ job: string }>('PUT', '/v1/cluster', { shards });
  await followJob(api, job, new Progress(), describe);
  console.log(`The cluster has ${shards} shards.`);
}
