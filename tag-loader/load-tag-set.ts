import { type ConfigTransaction, lastChangeNumber } from '../shared/database/change-config.ts';
import type { Queryable } from '../shared/database/database.ts';
import { InputError } from '../shared/input-error.ts';
import type { JobResult, TagLoadParams } from '../shared/jobs/job.ts';
import { retireVersion } from '../shared/jobs/stored-versions.ts';
import { quoted } from '../shared/tables/table.ts';
import { listTags, tagCatalog } from '../shared/tags/catalog.ts';
import { markCurrent } from '../shared/tags/outdated.ts';
import { stage, stageKey, unstage } from '../shared/tags/staging.ts';
import { findTagUse } from '../shared/tags/tag-use.ts';
import {
  addVersion,
  dropPreviousVersion,
  previousVersion,
  putInForce,
  type SetInForce,
  setInForce,
} from '../shared/tags/versions.ts';
import { awaitPreloads, statusEnd } from './await-preloads.ts';
import { type BuiltTagSet, buildTagSet, NO_ROWS } from './build-tag-set.ts';
import type { Claim } from './claims.ts';
import type { LoadContext, Loaded } from './load.ts';
import { lostZerosBetween } from './lost-zeros.ts';
import { changePatiently } from './patient-change.ts';
import { eraseFromSet } from './privacy/erase-from-set.ts';
import { refuseLosses, shrinking } from './shrinking.ts';
import { sourcesCountryPrefix } from './sources-prefix.ts';
import { tagLosses } from './tag-losses.ts';

const TYPE_NAMES = {
  string: 'text',
  number: 'a number',
  'string[]': 'a list of texts',
  'number[]': 'a list of numbers',
};
const DECLARATIONS = { string: 'text', number: 'number', 'string[]': 'list', 'number[]': 'numberList' };

async function refuseOthersTags(tx: Queryable, id: string, next: BuiltTagSet): Promise<void> {
  const names = new Set(next.tags.map(({ name }) => name));
  const taken = (await listTags(tx)).find(({ name, set }) => set !== id && names.has(name));
  if (taken) {
    throw new InputError(
      `the tag ${quoted(taken.name)} ${taken.set === null ? 'is a live tag' : `belongs to the set "${taken.set}"`}: rename the column`,
    );
  }
}

async function refuseBrokenUses(tx: Queryable, old: SetInForce, next: BuiltTagSet): Promise<void> {
  const types = new Map(next.tags.map(({ name, type }) => [name, type]));
  const changed = old.tags.filter(({ name, type }) => types.get(name) !== type);
  const use = await findTagUse(tx, new Set(changed.map(({ name }) => name)));
  if (!use) return;
  const inUse = `the tag ${quoted(use.tag)} is used by ${use.user}`;
  const type = types.get(use.tag);
  if (type === undefined) throw new InputError(`${inUse}, but the new version has no such column`);
  const was = old.tags.find(({ name }) => name === use.tag)?.type ?? 'string';
  const advice =
    next.warnings.find((warning) => warning.startsWith(quoted(use.tag))) ??
    `declare it with ${DECLARATIONS[was]}=${encodeURIComponent(use.tag)}`;
  throw new InputError(`${inUse}, and would become ${TYPE_NAMES[type]}: ${advice}`);
}

/** A version that is whole in storage. */
interface Candidate {
  next: BuiltTagSet;
  putInForce(tx: ConfigTransaction): Promise<{ version: number; change: number }>;
}

async function build(job: Claim, params: TagLoadParams, context: LoadContext): Promise<Candidate> {
  const { db, store, firstShardCount, scratchFolder, version: directory, signal, onProgress } = context;
  const { mode, force, types, ...reading } = params;
  // Nothing else changes the set meanwhile: its jobs run one at a time, and it cannot be deleted under one.
  const old = await setInForce(db, job.target);
  if (mode !== 'replace' && !old)
    throw new InputError(`there is no tag set "${job.target}" yet: load it whole first`);
  const options = {
    ...reading,
    store,
    scratchFolder,
    directory,
    firstShardCount,
    signal,
    onProgress,
    partial: mode !== 'replace' && old ? { mode, old } : undefined,
    countryPrefix: await sourcesCountryPrefix(db, params.countryPrefix),
    types: new Map(types),
    typesIfEmpty: await tagCatalog(db),
  };
  const { counts, ...next } = await context.withTable((path) => buildTagSet(path, options));
  // A day's changes may well be none, but a whole table with no rows is a failed export.
  const isEmptyWhole = counts.rows === 0 && (mode === 'replace' || mode === 'columns');
  if (counts.rows === 0) next.warnings.push(NO_ROWS);
  else if (mode === 'delete' && next.subjects === old?.subjects)
    next.warnings.push("none of the table's subjects is in the set");
  if (!force) {
    if (old) refuseLosses(shrinking('the set', 'subjects', old.subjects, next.subjects));
    if (isEmptyWhole) refuseLosses([NO_ROWS]);
    if (old && mode === 'replace') refuseLosses(await lostZerosBetween(context, old.directory, directory));
    if (old)
      refuseLosses(await tagLosses(db, { store, firstShardCount, old, mode, holders: counts.holders }));
  }
  return {
    next,
    async putInForce(tx) {
      if (mode === 'replace')
        await markCurrent(
          tx,
          next.tags.map(({ name }) => name),
        );
      return addVersion(tx, job.target, { ...next, job: job.id, mode });
    },
  };
}

async function restore(job: Claim, context: LoadContext): Promise<Candidate> {
  const previous = await previousVersion(context.db, job.target);
  if (!previous) throw new InputError('this set has no previous version');
  return {
    next: { ...previous, warnings: [] },
    async putInForce(tx) {
      const change = await putInForce(tx, job.target, previous);
      // The attempt wrote nothing under its own key.
      await retireVersion(tx, context.version, change);
      return { version: previous.version, change };
    },
  };
}

async function refuseUnfit(tx: Queryable, id: string, { next }: Candidate): Promise<void> {
  await refuseOthersTags(tx, id, next);
  const old = await setInForce(tx, id);
  if (old) await refuseBrokenUses(tx, old, next);
}

/** Has the shards load the version while they go on matching, if they will need any of it. */
async function preload(job: Claim, candidate: Candidate, context: LoadContext): Promise<void> {
  const names = new Set(candidate.next.tags.map(({ name }) => name));
  const isNeeded = await changePatiently(context, 'check a version', async (tx) => {
    await refuseUnfit(tx, job.target, candidate);
    return (await findTagUse(tx, names)) !== undefined;
  });
  const offset = isNeeded ? await statusEnd(context) : undefined;
  if (offset === undefined) return;
  await changePatiently(context, 'stage a version', (tx) => stage(tx, job, candidate.next));
  await awaitPreloads(context, { key: stageKey(job), offset });
}

async function erase(job: Claim, erasure: string, context: LoadContext): Promise<Loaded> {
  const { next, dropsPrevious } = await eraseFromSet(job.target, erasure, context);
  if (next) {
    const putInForce: Candidate['putInForce'] = async (tx) => {
      const added = await addVersion(tx, job.target, { ...next, job: job.id, mode: 'delete' });
      await dropPreviousVersion(tx, job.target, added.change);
      return added;
    };
    return offer(job, { next, putInForce }, context);
  }
  return {
    result: { warnings: [] },
    async switchIn(tx) {
      const change = await lastChangeNumber(tx);
      if (dropsPrevious) await dropPreviousVersion(tx, job.target, change);
      await retireVersion(tx, context.version, change);
      return change;
    },
  };
}

export async function loadTagSet(job: Claim<'tag-set'>, context: LoadContext): Promise<Loaded> {
  const { params } = job;
  if (params.mode === 'erase') return erase(job, params.erasure, context);
  const candidate =
    params.mode === 'rollback' ? await restore(job, context) : await build(job, params, context);
  return offer(job, candidate, context);
}

async function offer(job: Claim, candidate: Candidate, context: LoadContext): Promise<Loaded> {
  context.onProgress(1);
  await preload(job, candidate, context);
  const { tags, subjects, warnings } = candidate.next;
  const result: JobResult = { subjects, tags: tags.length, warnings };
  return {
    result,
    async switchIn(tx) {
      await refuseUnfit(tx, job.target, candidate);
      const { version, change } = await candidate.putInForce(tx);
      await unstage(tx, job);
      result.version = version;
      return change;
    },
  };
}
