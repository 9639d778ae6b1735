/** A subscription that does not exist, under today's config. */
import { type Change, ownedKey } from '../../shared/config/change.ts';
import { latestOf } from '../../shared/config/latest.ts';
import { InputError } from '../../shared/input-error.ts';
import type { Subscription } from '../../shared/model/subscription.ts';
import { loadTimelines, selectChanges } from './config-history.ts';
import type { InquiryContext } from './context.ts';
import { bookOf } from './rerun.ts';

const CATCH_UP_TIMEOUT_MS = 10_000;
/** A smaller count could tell where one person was. */
const SMALLEST_COUNT_SHOWN = 10;
const DRAFT_ID = 'draft';
export const DRAFT_SERIAL = 2 ** 31 - 1;

export interface Draft {
  sourceSerial: number;
  /** The archive has all of the source's events before this. 0 if it has none. */
  clockMs: number;
  dailyLimit: number | null | undefined;
  /** Today's config, and then the subscription with these edits. */
  changes(edits?: Partial<Subscription>): Change[];
  /** Null if the subscriber may not know so small a count. */
  shown(count: number): number | null;
}

export async function openDraft(
  subscriber: string,
  body: Subscription,
  context: InquiryContext,
): Promise<Draft> {
  const { db, shardCount } = context;
  const own = (ids: (string | undefined)[]): string[] =>
    ids.flatMap((id) => (id === undefined ? [] : ownedKey(subscriber, id)));
  const shared = {
    source: true,
    cells: true,
    'tag-set': true,
    'live-tag': true,
    'opt-out': true,
    'opt-out-list': true,
  } as const;
  const named = {
    scenario: [body.scenario],
    subscriber: [subscriber],
    fence: own(body.params.fences ?? []),
    audience: own([body.audience, body.excludeAudience]),
  };
  const current = latestOf(await selectChanges(db, { ...shared, ...named }));
  const { history, latestNumber } = bookOf(current);
  const owner = history.subscriber.at(subscriber, latestNumber);
  const sourceSerial = history.source.at(
    history.scenario.at(body.scenario, latestNumber)?.body.source ?? '',
    latestNumber,
  )?.serial;
  if (owner === undefined || sourceSerial === undefined)
    throw new InputError('its scenario or its subscriber has been deleted');
  // The answer names its interval, so an archive that is behind makes it older but not wrong.
  await context.catchUp([], CATCH_UP_TIMEOUT_MS);
  return {
    sourceSerial,
    clockMs: Math.min(...(await loadTimelines(db, sourceSerial, shardCount)).map(({ clockMs }) => clockMs)),
    dailyLimit: owner.quotas.matchesPerDay,
    changes(edits) {
      const value = {
        serial: DRAFT_SERIAL,
        activation: DRAFT_SERIAL,
        subscriber,
        id: DRAFT_ID,
        body: { ...body, ...edits },
        topic: '',
      };
      return [
        ...current,
        { number: latestNumber + 1, kind: 'subscription', key: ownedKey(subscriber, DRAFT_ID), value },
      ];
    },
    shown: (count) => (count < SMALLEST_COUNT_SHOWN && owner.grants.subjectIds !== 'plain' ? null : count),
  };
}
