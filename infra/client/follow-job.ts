import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../../shared/input-error.ts';
import type { JobResult } from '../../shared/jobs/job.ts';
import { type ApiClient, ApiError } from './api-client.ts';

const POLL_INTERVAL_MS = 250;
const REPORT_INTERVAL_MS = process.stderr.isTTY ? 250 : 10_000;
const OUTAGE_TIMEOUT_MS = 300_000;

export interface Job {
  status: 'queued' | 'running' | 'succeeded' | 'failed';
  progress: number;
  secondsLeft?: number;
  result?: JobResult;
  error?: string;
}

/** One line that is rewritten on a terminal, and a line now and then elsewhere. */
export class Progress {
  #shownAtMs = -Infinity;

  show(text: string): void {
    if (performance.now() - this.#shownAtMs < REPORT_INTERVAL_MS) return;
    this.#shownAtMs = performance.now();
    process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${text}` : `${text}\n`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}

/** Waits for the job to succeed, through outages of the gateway, and prints its warnings. */
export async function followJob(
  api: ApiClient,
  id: string,
  progress: Progress,
  describe: (job: Job) => string,
): Promise<JobResult> {
  for (let answeredAtMs = Date.now(); ; await sleep(POLL_INTERVAL_MS)) {
    const job = await api.call<Job>('GET', `/v1/jobs/${id}`).catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      if (error.isPassing && Date.now() - answeredAtMs < OUTAGE_TIMEOUT_MS) return undefined;
      progress.clear();
      throw new InputError(`Lost sight of the job ${id}: ${error.message}`);
    });
    if (!job) continue;
    answeredAtMs = Date.now();
    if (job.status === 'queued' || job.status === 'running') {
      progress.show(describe(job));
      continue;
    }
    progress.clear();
    if (!job.result) throw new InputError(`Nothing changed: ${job.error}`);
    for (const warning of job.result.warnings) console.error(`Warning: ${warning}`);
    return job.result;
  }
}
