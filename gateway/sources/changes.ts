import type { SourceConfig } from '../../shared/config/change.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import { isSameJson } from '../http/merge-patch.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Saved } from '../http/saved.ts';
import { refuseBrokenLiveTags } from '../live-tags/changes.ts';
import { refuseBreakage } from '../scenarios/breakage.ts';
import { loadRulebook } from '../scenarios/rulebook.ts';
import { isMove, type Placement, startOffsetsOf } from './placement.ts';
import { findSource, type StoredSource, writeSource } from './queries.ts';

/** `seen` is the source as it was when its placement was worked out. */
export async function saveSource(
  tx: ConfigTransaction,
  id: string,
  body: Source,
  { seen, placement }: { seen: StoredSource | undefined; placement: Placement },
): Promise<Saved<SourceConfig>> {
  const old = await findSource(tx, id);
  if (old) {
    if (isSameJson(old.body, body)) return { value: old, isNew: false };
    if (isMove(old, body) !== isMove(seen, body) || old.moves !== (seen?.moves ?? 0)) {
      throw new Problem(
        'conflict',
        'the source was moved to another cluster during this call: send it again',
      );
    }
    if (body.startFrom !== old.body.startFrom) {
      throw new InputError(`was fixed as "${old.body.startFrom}" when the source was created`, ['startFrom']);
    }
    await refuseBrokenLiveTags(tx, id, { before: old.body, after: body });
    const before = await loadRulebook(tx);
    const after = { ...before, sources: new Map(before.sources).set(id, { serial: old.serial, body }) };
    const users = [...before.scenarios].filter(([, scenario]) => scenario.body.source === id);
    await refuseBreakage(
      tx,
      users.map(([id]) => id),
      { before, after },
    );
  }
  const isMoving = isMove(old, body);
  const value: StoredSource = {
    serial: old?.serial ?? (await tx.nextSerial()),
    body,
    startOffsets: startOffsetsOf(body, old, placement),
    moves: (old?.moves ?? 0) + (isMoving ? 1 : 0),
    sinceMs: old && !isMoving ? old.sinceMs : placement.sinceMs,
    resentBeforeOffset: old?.resentBeforeOffset ?? 0,
  };
  return { value, isNew: !old, change: await writeSource(tx, id, value) };
}

export async function deleteSource(tx: ConfigTransaction, id: string): Promise<number> {
  const [user] = await tx.query<{ id: string }>('SELECT id FROM scenarios WHERE source = $1 LIMIT 1', [id]);
  if (user) throw new Problem('in-use', `the scenario "${user.id}" uses this source`);
  await refuseBrokenLiveTags(tx, id);
  const deleted = await tx.query('DELETE FROM sources WHERE id = $1 RETURNING id', [id]);
  if (deleted.length === 0) throw notFound('source', id);
  return tx.recordChange('source', id, null);
}
