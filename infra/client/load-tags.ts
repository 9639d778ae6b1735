import { open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { InputError } from '../../shared/input-error.ts';
import type { LoadMode } from '../../shared/jobs/job.ts';
import { isPartName, type PartFile, packParts } from '../../shared/tables/parts-archive.ts';
import { adminAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';
import type { ApiClient } from './api-client.ts';
import { followJob, type Job, Progress } from './follow-job.ts';

export interface LoadOptions extends AccessOptions {
  mode: LoadMode;
  /** The rest are the upload's query. */
  [option: string]: unknown;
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

async function followLoad(api: ApiClient, set: string, id: string, progress: Progress): Promise<void> {
  const { version, subjects, tags } = await followJob(api, id, progress, describe);
  console.log(`Version ${version} of ${set} is in force. Subjects: ${subjects}. Tags: ${tags}.`);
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
  await followLoad(api, set, job, progress);
}

export async function rollBackTags(set: string, options: AccessOptions): Promise<void> {
  const api = adminAccess(options);
  const { job } = await api.call<{ job: string }>('POST', `${pathOf(set)}/rollback`);
  await followLoad(api, set, job, new Progress());
}
