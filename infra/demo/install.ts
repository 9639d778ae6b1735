/** Sets the city up through the public API. Each stage only adds what is missing, so any may be cut short. */
import { fileURLToPath } from 'node:url';
import { InputError } from '../../shared/input-error.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { CATALOGUE_FILES } from '../catalogue/catalogue.ts';
import { ApiClient } from '../client/api-client.ts';
import { describeRefusal, isRefusal, readSteps, takeStep } from '../plans/apply-steps.ts';
import { readPlan } from '../plans/read-plan.ts';
import { cellsCsv, type Person, tagsCsv } from './city.ts';
import { type DemoAccount, readDemoFile, updateDemoFile } from './demo-file.ts';
import { patiently } from './patiently.ts';

export const DEMO_PLAN_FILE = fileURLToPath(new URL('plan.yaml', import.meta.url));
const TAG_SET = 'city';
const JOB_POLL_MS = 100;

export interface Site {
  admin: ApiClient;
  directory: string;
  people: readonly Person[];
  signal: AbortSignal;
}

interface Job {
  id: string;
  target: string;
  status: string;
  error?: string;
}

export async function installCity(site: Site): Promise<DemoAccount> {
  const { admin, directory, people, signal } = site;
  const stage = async (name: string, work: () => Promise<void>): Promise<void> => {
    if (readDemoFile(directory).done.includes(name)) return;
    await patiently(signal, work);
    updateDemoFile(directory, { done: [...readDemoFile(directory).done, name] });
  };
  const hasCells = async (): Promise<boolean> =>
    (await admin.call<{ items: unknown[] }>('GET', '/v1/cells?limit=1')).items.length > 0;
  const hasTags = async (): Promise<boolean> => (await admin.find(`/v1/tag-sets/${TAG_SET}`)) !== undefined;
  const tagsPath = `/v1/tag-sets/${TAG_SET}?key=msisdn`;

  const [account] = await Promise.all([
    patiently(signal, () => enrol(site)),
    stage('catalogue', () => addMissing(admin, CATALOGUE_FILES)),
    stage('cells', () => load(site, 'cells', hasCells, '/v1/cells', cellsCsv())),
    stage('tags', () => load(site, TAG_SET, hasTags, tagsPath, tagsCsv(people))),
  ]);
  await stage('subscriptions', () => addMissing(new ApiClient(admin.url, account), [DEMO_PLAN_FILE]));
  return account;
}

async function addMissing(api: ApiClient, files: readonly string[]): Promise<void> {
  for (const file of files) {
    for (const step of await readSteps(file, await readPlan(file), () => api)) {
      if (step.current !== undefined) continue;
      await takeStep(step).catch((error: unknown) => {
        throw isRefusal(error) ? new InputError(describeRefusal(step, error)) : error;
      });
    }
  }
}

/** Uploads the table, unless one is there or on its way. */
async function load(
  site: Site,
  target: string,
  isLoaded: () => Promise<boolean>,
  path: string,
  table: string,
): Promise<void> {
  const { admin } = site;
  const { items } = await admin.call<{ items: Job[] }>('GET', '/v1/jobs');
  const earlier = items.find((job) => job.target === target);
  if (earlier) await finished(site, earlier.id);
  if (await isLoaded()) return;
  const { job } = await admin.call<{ job: string }>('PUT', path, table);
  const { status, error } = await finished(site, job);
  if (status === 'failed') throw new InputError(`PUT ${path} failed: ${error}`);
}

async function finished({ admin, signal }: Site, id: string): Promise<Job> {
  for (; ; await sleep(JOB_POLL_MS, signal)) {
    signal.throwIfAborted();
    const job = await admin.call<Job>('GET', `/v1/jobs/${id}`);
    if (job.status === 'succeeded' || job.status === 'failed') return job;
  }
}

/**
 * Takes the first free id of `demo`, `demo-2` and so on. One that is taken may be the user's own, or ours
 * with an answer that was lost; the two look alike, so it is left alone.
 */
async function enrol({ admin, directory }: Site): Promise<DemoAccount> {
  const { account: saved } = readDemoFile(directory);
  if (saved) return saved;
  for (let number = 1; ; number++) {
    const body = { id: number === 1 ? 'demo' : `demo-${number}`, grants: { scenarios: '*', tags: '*' } };
    try {
      const created = await admin.call<DemoAccount>('POST', '/v1/subscribers', body);
      const { clientId, clientSecret, kafkaPassword } = created;
      const account = { clientId, clientSecret, kafkaPassword };
      updateDemoFile(directory, { account });
      return account;
    } catch (error) {
      if (!isRefusal(error) || error.problem.code !== 'conflict') throw error;
    }
  }
}
