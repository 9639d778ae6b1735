/** Who is in a fence: those whose last position would begin a visit. The core applies the scope and the opt-outs. */
import { type Change, ownedKey } from '../../shared/config/change.ts';
import type { Occupancy } from '../../shared/history/answers.ts';
import type { Inquiries } from '../../shared/history/inquiry.ts';
import { InputError } from '../../shared/input-error.ts';
import { subscriptionBody } from '../../shared/model/subscription.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import type { InquiryContext } from './context.ts';
import { openDraft } from './draft.ts';
import { APPLIED_ORDER, bookOf, liveSourcesOf, loadSourced, Rerun, type SourcedRow } from './rerun.ts';
import { literal, Workspace } from './workspace.ts';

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
  if (liveSourcesOf(book).length > 0)
    throw new InputError(
      "people cannot be counted where the scope or the scenario's filter reads a live tag",
    );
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
      const cells = await workspace.rows<{ cell: string }>(
        `SELECT DISTINCT cell FROM sourced WHERE shard = ${shard} AND lon IS NULL`,
      );
      const unknown = cells.filter(({ cell }) => rerun.shard.config.coverage.cells.indexOf(cell) < 0);
      const isPlaced = `lon IS NOT NULL OR cell NOT IN (SELECT unnest([${unknown.map(({ cell }) => literal(cell))}]::VARCHAR[]))`;
      const lastEvents = `SELECT DISTINCT ON (subject) * FROM sourced WHERE shard = ${shard} AND (${isPlaced}) ORDER BY subject, time_ms DESC, record_offset DESC`;
      for await (const rows of workspace.batches<SourcedRow>(
        `FROM (${lastEvents}) ORDER BY ${APPLIED_ORDER}`,
      ))
        for (const row of rows) rerun.add(row);
      rerun.advanceTo(toMs);
    }
  });
  return { at: isoOf(toMs), subjects: draft.shown(count) };
}
