/**
 * A job's life is its row in PostgreSQL. Redis only tells a loader to look, so losing it loses nothing.
 *
 *     queued ──claim──▶ running ──▶ applied (with its config change, in one transaction)
 *        ▲                │ │ └───▶ failed
 *        └────release─────┘ └─ claimed again, once its heartbeat has stopped
 *
 * Each claim raises `attempt`, and a loader's every write names its attempt: one that was replaced changes nothing.
 */

import type { Crs } from '../geo/crs.ts';
import type { CountryPrefix } from '../sources/country-prefix.ts';
import type { FileOptions } from '../tables/table.ts';
import type { TagType } from '../tags/tag-type.ts';

interface FileParams extends FileOptions {
  /** Lets the load lose much of what it replaces. */
  force?: boolean;
}

/** What a partial load does with its table: sets its subjects' tags, replaces its columns, or deletes its subjects. */
export const PARTIAL_MODES = ['update', 'columns', 'delete'] as const;
export type PartialMode = (typeof PARTIAL_MODES)[number];
export const LOAD_MODES = ['replace', ...PARTIAL_MODES] as const;
export type LoadMode = (typeof LOAD_MODES)[number];

export interface TagLoadParams extends FileParams {
  mode: LoadMode;
  key: string;
  types: [name: string, type: TagType][];
  separator?: string;
  missing?: string[];
  /** Left to the sources, if undefined. */
  countryPrefix?: CountryPrefix;
}

export interface ListParams extends FileParams {
  countryPrefix?: CountryPrefix;
  key?: string;
  header?: boolean;
}

export interface ParamsOfKind {
  audience: ListParams & { subscriber: string; id: string };
  'opt-out-list': ListParams;
  /** Its upload is the subjects, as JSON. `change` is where the shards erase them. */
  erasure: { change: number; tagJobs: string[] };
  'live-history': FileParams & { serial: number; untilMs: number; key: string; time: string; value?: string };
  cells: FileParams & { cell?: string | string[]; lon: string; lat: string; crs: Crs };
  'tag-set': TagLoadParams | { mode: 'rollback' } | { mode: 'erase'; erasure: string };
}

export type JobKind = keyof ParamsOfKind;
export const JOB_KINDS = [
  'cells',
  'tag-set',
  'audience',
  'live-history',
  'opt-out-list',
  'erasure',
] as const satisfies JobKind[];

export interface JobRequest<Kind extends JobKind = JobKind> {
  id: string;
  kind: Kind;
  /** What it replaces. The jobs of one kind and target run one at a time, in the order accepted. */
  target: string;
  params: ParamsOfKind[Kind];
}

/** The one job that gateways run, and no loader. */
export interface ReshardRequest extends Pick<JobRequest, 'id' | 'target'> {
  kind: 'reshard';
  params: { shards: number };
}

export interface Attempt {
  id: string;
  attempt: number;
}

export interface JobResult {
  cells?: number;
  subjects?: number;
  tags?: number;
  version?: number;
  shards?: number;
  warnings: string[];
}

export const UPLOADS_FOLDER = 'uploads';

export const uploadOf = (jobId: string): string => `${UPLOADS_FOLDER}/${jobId}`;

/** An SQL condition on `jobs`. */
export const IS_UNFINISHED = "state IN ('queued', 'running')";
