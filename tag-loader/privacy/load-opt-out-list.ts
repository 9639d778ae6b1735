import type { JobRequest } from '../../shared/jobs/job.ts';
import { findOptOutList, writeOptOutList } from '../../shared/privacy/opt-out-list.ts';
import { hasWholeShards } from '../../shared/storage/whole-files.ts';
import { countKept } from '../audiences/count-kept.ts';
import { storeUploadedList } from '../audiences/load-list.ts';
import type { LoadContext, Loaded } from '../load.ts';
import { lostZerosBetween } from '../lost-zeros.ts';
import { isUnderHalf, refuseLosses, shrinking } from '../shrinking.ts';

export async function loadOptOutList(
  { params }: JobRequest<'opt-out-list'>,
  context: LoadContext,
): Promise<Loaded> {
  const result = await storeUploadedList(params, context);
  const { subjects } = result;
  // Nothing else changes the list meanwhile: its jobs run one at a time, and it cannot be deleted under one.
  const old = await findOptOutList(context.db);
  if (old && !params.force) {
    refuseLosses(shrinking('the list', 'subjects', old.subjects, subjects));
    refuseLosses(await lostZerosBetween(context, old.directory, context.version));
    // One that storage has lost cannot be compared, and must be replaceable.
    const isStored = await hasWholeShards(context, old.directory);
    const kept = isStored ? await countKept(context, old.directory, context.version) : old.subjects;
    if (isUnderHalf(kept, old.subjects)) {
      refuseLosses([
        `${old.subjects - kept} of the ${old.subjects} who have opted out are not on the new list`,
      ]);
    }
  }
  return { result, switchIn: (tx) => writeOptOutList(tx, { directory: context.version, subjects }) };
}
