import { InputError } from '../../shared/input-error.ts';
import type { JobRequest } from '../../shared/jobs/job.ts';
import { findOptOutList, writeOptOutList } from '../../shared/privacy/opt-out-list.ts';
import { storeUploadedList } from '../audiences/load-list.ts';
import type { LoadContext, Loaded } from '../load.ts';

export async function loadOptOutList(
  { params }: JobRequest<'opt-out-list'>,
  context: LoadContext,
): Promise<Loaded> {
  const result = await storeUploadedList(params, context);
  const { subjects } = result;
  return {
    result,
    async switchIn(tx) {
      const before = (await findOptOutList(tx))?.subjects ?? 0;
      if (2 * subjects < before && !params.force) {
        throw new InputError(
          `the list would shrink from ${before} subjects to ${subjects}, as if the file were cut short: ` +
            'if that is meant, send it again with force=true',
        );
      }
      return writeOptOutList(tx, { directory: context.version, subjects });
    },
  };
}
