/** Who is in a fence: those whose last position would begin a visit. The core applies the scope and the opt-outs. */
import { type Change, ownedKey } from '../../shared/config/change.ts';
import type { Occupancy } from '../../shared/history/answers.ts';
import type { Inquiries } from '../../shared/history/inquiry.ts';
import { subscriptionBody } from '../../shared/model/subscription.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import type { InquiryContext } from './context.ts';
import { openDraft } from './draft.ts';
import { APPLIED_ORDER, bookOf, loadSourced, Rerun, type SourcedRow } from './rerun.ts';
import { Workspace } from './workspace.ts';

function asEnter(change: Change): Change {
  if (change.kind !== 'scenario' || change.value === null) return change;
  const { source, filter } = change.value.body;
  return { ...change, value: { ...change.value, body: { source, filter, kind: 'enter' } } };
}

export async function countInside(
  { subscriber, fence, scenario }: Inquiries['occupancy']['params'],
  context: InquiryContext,
): Promise<Occupancy> {
  const { clockMs: toMs, ...draft } = await openDraft(
    subscriber,
    subscriptionBody.parse({ scenario, params: { fences: [fence] } }),
    context,
  );
  if (toMs === 0) return { at: null, subjects: draft.shown(0) };
  const book = bookOf(draft.changes().map(asEnter));
  const fromMs =
    toMs -
    1000 * (book.history.fence.at(ownedKey(subscriber, fence), book.latestNumber)?.silenceSeconds ?? 0);
  let count = 0;
  await Workspace.use(context, async (workspace) => {
    const where = `time_ms >= ${fromMs} AND coalesce(late_at_ms, time_ms) < ${toMs} AND (cell IS NOT NULL OR lon IS NOT NULL)`;
    await loadSourced(context, workspace, [draft.sourceSerial], { fromMs, toMs, where });
    for (let shard = 0; shard < context.shardCount; shard++) {
      const rerun = await Rerun.open(
        book,
        context.store,
        { shard, configNumber: book.latestNumber },
        () => count++,
      );
      const lastEvents = `SELECT DISTINCT ON (subject) * FROM sourced WHERE shard = ${shard} ORDER BY subject, time_ms DESC, record_offset DESC`;
      for await (const rows of workspace.batches<SourcedRow>(
        `FROM (${lastEvents}) ORDER BY ${APPLIED_ORDER}`,
      ))
        for (const row of rows) rerun.add(row);
      rerun.advanceTo(toMs);
    }
  });
  return { at: isoOf(toMs), subjects: draft.shown(count) };
}
