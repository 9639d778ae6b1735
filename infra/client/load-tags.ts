import { open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { InputError } from '../../shared/input-error.ts';
import type { JobResult, LoadMode } from '../../shared/jobs/job.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { isPartName, type PartFile, packParts } from '../../shared/tables/parts-archive.ts';
import { adminAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';
import { type ApiClient, ApiError } from './api-client.ts';

const POLL_INTERVAL_MS = 250;
const REPORT_INTERVAL_MS = process.stderr.isTTY ? 250 : 10_000;
const OUTAGE_TIMEOUT_MS = 300_000;

export interface LoadOptions extends AccessOptions {
  mode: LoadMode;
  /** The rest are the upload's query. */
  [option: string]: unknown;
}

interface Job {
  status: 'queued' | 'running' | 'succeeded' | 'failed';
  progress: number;
  secondsLeft?: number;
  result?: JobResult;
  error?: string;
}

/** One line that is rewritten on a terminal, and a line now and then elsewhere. */
class Progress {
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

const percent = (fraction: number): string => `${Math.min(100, Math.floor(fraction * 100))}%`;

async function partAt(path: string, name: string): Promise<PartFile> {
  const entry = await stat(path);
  if (!entry.isFile())
    throw new InputError(`${path} is not a file: a table is one file, or parts side by side`);
  await (await open(path)).close();
  return { name, bytes: entry.size, open: async () => (await open(path)).createReadStream() };
}

async function openUpload(path: string): Promise<{ body: Readable; bytes: number }> {
  try {
    if (!(await stat(path)).isDirectory()) {
      const file = await partAt(path, path);
      return { body: await file.open(), bytes: file.bytes };
    }
    const parts: PartFile[] = [];
    for (const name of (await readdir(path)).filter(isPartName))
      parts.push(await partAt(join(path, name), name));
    if (parts.length === 0) throw new InputError(`${path} holds no table`);
    return { body: packParts(parts), bytes: parts.reduce((sum, { bytes }) => sum + bytes, 0) };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw code ? new InputError(`Cannot read the table: ${message}`) : error;
  }
}

async function* counted(body: Readable, bytes: number, progress: Progress): AsyncIterable<Buffer> {
  let sent = 0;
  for await (const chunk of body) {
    progress.show(`Uploading: ${percent(sent / bytes)}`);
    sent += chunk.length;
    yield chunk;
  }
}

function describe({ status, progress, secondsLeft }: Job): string {
  if (status === 'queued') return 'Waiting for a tag loader';
  if (progress === 1) return 'Handing over to the shards';
  return `Loading: ${percent(progress)}${secondsLeft === undefined ? '' : `, about ${secondsLeft} s left`}`;
}

async function followJob(api: ApiClient, set: string, id: string, progress: Progress): Promise<void> {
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
    const { version, subjects, tags, warnings } = job.result;
    for (const warning of warnings) console.error(`Warning: ${warning}`);
    console.log(`Version ${version} of ${set} is in force. Subjects: ${subjects}. Tags: ${tags}.`);
    return;
  }
}

const pathOf = (set: string): string => `/v1/tag-sets/${encodeURIComponent(set)}`;

export async function loadTags(set: string, table: string, options: LoadOptions): Promise<void> {
  const { url, dir, adminClientId, adminClientSecret, mode, ...reading } = options;
  const query = new URLSearchParams(mode === 'replace' ? {} : { mode });
  for (const [name, values] of Object.entries(reading)) {
    for (const value of [values].flat()) query.append(name, String(value));
  }
  const api = adminAccess(options);
  const { body, bytes } = await openUpload(table);
  const progress = new Progress();
  const stream = Readable.from(counted(body, bytes, progress), { objectMode: false });
  const { job } = await api
    .upload<{ job: string }>(mode === 'replace' ? 'PUT' : 'PATCH', `${pathOf(set)}?${query}`, stream)
    .finally(() => progress.clear());
  await followJob(api, set, job, progress);
}

export async function rollBackTags(set: string, options: AccessOptions): Promise<void> {
  const api = adminAccess(options);
  const { job } = await api.call<{ job: string }>('POST', `${pathOf(set)}/rollback`);
  await followJob(api, set, job, new Progress());
}
