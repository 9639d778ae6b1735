/** Subscriptions that do not exist, under today's config. */

import { type Change, ownedKey } from '../shared/config/change.ts';
import { latestOf } from '../shared/config/latest.ts';
import { readLayout } from '../shared/database/cluster.ts';
import { InputError } from '../shared/input-error.ts';
import type { Layout } from '../shared/layout.ts';
import type { Subscription } from '../shared/model/subscription.ts';
import { eventsWholeFromMs } from './archive/gaps.ts';
import type { InquiryContext } from './context.ts';
import { COMMON_KINDS, loadTimelines, selectChanges, subjectsSinceMs } from './past-config.ts';
import { bookOf } from './rerun.ts';

/** A smaller count could tell where one person was. */
const SMALLEST_COUNT_SHOWN = 10;
/** Of the first draft. The others count down from it. */
export const DRAFT_SERIAL = 2 ** 31 - 1;

export interface ArchivedSource {
  id: string;
  serial: number;
  /** The archive has come this far in every shard. 0 if it has none of the source's events. */
  clockMs: number;
  /** Set if it lacks earlier events. */
  wholeFromMs: number | undefined;
  /** Earlier events name their subjects in another way. */
  subjectsFromMs: number;
}

export interface Drafts {
  layout: Layout;
  /** Those of the drafts' scenarios, each once. */
  sources: ArchivedSource[];
  dailyLimit: number | null | undefined;
  /** Today's config, and then the subscriptions with these edits. */
  changes(edits?: Partial<Subscription>): Change[];
  /** Null if the subscriber may not know so small a count. */
  shown(count: number): number | null;
}

export async function openDrafts(
  subscriber: string,
  bodies: readonly Subscription[],
  { db }: InquiryContext,
): Promise<Drafts> {
  const own = (ids: (string | undefined)[]): string[] =>
    ids.flatMap((id) => (id === undefined ? [] : ownedKey(subscriber, id)));
  const named = {
    scenario: bodies.map(({ scenario }) => scenario),
    subscriber: [subscriber],
    fence: own(bodies.flatMap(({ params }) => params.fences ?? [])),
    audience: own(bodies.flatMap(({ audience, excludeAudience }) => [audience, excludeAudience])),
  };
  const current = latestOf(await selectChanges(db, { ...COMMON_KINDS, ...named }));
  const layout = await readLayout(db);
  const { entities, latestNumber } = bookOf(current);
  const owner = entities.subscriber.at(subscriber, latestNumber);
  if (owner === undefined) throw new InputError('its subscriber has been deleted');

  const sources: ArchivedSource[] = [];
  const sourceIds = named.scenario.map((id) => entities.scenario.at(id, latestNumber)?.body.source ?? '');
  for (const id of new Set(sourceIds)) {
    const serial = entities.source.at(id, latestNumber)?.serial;
    if (serial === undefined) throw new InputError('its scenario has been deleted');
    const timelines = await loadTimelines(db, serial, layout);
    const clockMs = Math.min(...timelines.map((timeline) => timeline.clockMs));
    sources.push({
      id,
      serial,
      clockMs,
      wholeFromMs: await eventsWholeFromMs(db, serial),
      subjectsFromMs: await subjectsSinceMs(db, id, timelines, clockMs),
    });
  }
  return {
    layout,
    sources,
    dailyLimit: owner.quotas.matchesPerDay,
    changes: (edits) => [
      ...current,
      ...bodies.map((body, index): Change => {
        const [id, serial] = [index === 0 ? 'draft' : `draft-${index}`, DRAFT_SERIAL - index];
        return {
          number: latestNumber + 1 + index,
          kind: 'subscription',
          key: ownedKey(subscriber, id),
          value: { serial, activation: serial, subscriber, id, body: { ...body, ...edits }, topic: '' },
        };
      }),
    ],
    shown: (count) => (count < SMALLEST_COUNT_SHOWN && owner.grants.subjectIds !== 'plain' ? null : count),
  };
}
