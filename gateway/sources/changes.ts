import type { SourceConfig } from '../../shared/config/change.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import { InputError } from '../../shared/input-error.ts';
import type { Source } from '../../shared/model/source.ts';
import { isSameJson } from '../http/merge-patch.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Saved } from '../http/saved.ts';
import { refuseBreakage } from '../scenarios/breakage.ts';
import { loadRulebook } from '../scenarios/rulebook.ts';
import type { TopicEnds } from './topic-ends.ts';

/**
 * Only a topic that is new to the source takes its present start or end. One that did not exist when it was added
 * keeps having no offsets, since all that it will ever hold came later.
 */
function startOffsetsOf(
  body: Source,
  old: SourceConfig | undefined,
  ends: TopicEnds,
): SourceConfig['startOffsets'] {
  const side = body.startFrom === 'earliest' ? 'earliestOffset' : 'endOffset';
  const kept = new Map(old?.startOffsets);
  return body.topics.flatMap((topic) => {
    const offsets = old?.body.topics.includes(topic)
      ? kept.get(topic)
      : ends.get(topic)?.map((each) => each[side]);
    return offsets ? [[topic, offsets]] : [];
  });
}

export async function saveSource(
  tx: ConfigTransaction,
  id: string,
  body: Source,
  ends: TopicEnds,
): Promise<Saved<SourceConfig>> {
  const [old] = await tx.query<SourceConfig>(
    'SELECT serial, body, start_offsets AS "startOffsets" FROM sources WHERE id = $1',
    [id],
  );
  if (old) {
    if (isSameJson(old.body, body)) return { value: old, isNew: false };
    if (body.startFrom !== old.body.startFrom) {
      throw new InputError(`was fixed as "${old.body.startFrom}" when the source was created`, ['startFrom']);
    }
    const before = await loadRulebook(tx);
    const after = { ...before, sources: new Map(before.sources).set(id, { serial: old.serial, body }) };
    const users = [...before.scenarios].filter(([, scenario]) => scenario.body.source === id);
    await refuseBreakage(
      tx,
      users.map(([id]) => id),
      { before, after },
    );
  }
  const value = {
    serial: old?.serial ?? (await tx.nextSerial()),
    body,
    startOffsets: startOffsetsOf(body, old, ends),
  };
  await tx.query(
    `INSERT INTO sources (id, serial, body, start_offsets) VALUES ($1, $2, $3, $4)
     ON CONFLICT (id) DO UPDATE SET body = $3, start_offsets = $4`,
    [id, value.serial, JSON.stringify(body), JSON.stringify(value.startOffsets)],
  );
  return { value, isNew: !old, change: await tx.recordChange('source', id, value) };
}

export async function deleteSource(tx: ConfigTransaction, id: string): Promise<number> {
  const [user] = await tx.query<{ id: string }>('SELECT id FROM scenarios WHERE source = $1 LIMIT 1', [id]);
  if (user) throw new Problem('in-use', `the scenario "${user.id}" uses this source`);
  const deleted = await tx.query('DELETE FROM sources WHERE id = $1 RETURNING id', [id]);
  if (deleted.length === 0) throw notFound('source', id);
  return tx.recordChange('source', id, null);
}
