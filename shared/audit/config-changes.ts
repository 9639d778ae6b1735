import type { Change, FenceConfig } from '../config/change.ts';
import type { Queryable } from '../database/database.ts';
import { withoutPasswords } from '../model/source-passwords.ts';
import { auditState } from './audit.ts';

export function auditedFence(fence: Pick<FenceConfig, 'area' | 'graceSeconds' | 'silenceSeconds'>): object {
  return { area: fence.area, graceSeconds: fence.graceSeconds, silenceSeconds: fence.silenceSeconds };
}

/** Undefined for a kind that is not audited here: it holds secrets or subjects, and its maker says more. */
function shownOf({ kind, value }: Change): object | null | undefined {
  switch (kind) {
    case 'subscriber':
    case 'opt-out':
    case 'erasure':
    case 'safeguard':
    case 'next-tag-set':
      return undefined;
    case 'source':
      return value && { ...withoutPasswords(value.body), resentBeforeOffset: value.resentBeforeOffset };
    case 'scenario':
      return value && { ...value.body };
    case 'subscription':
      return (
        value && { ...value.body, running: value.activation !== null, pausedByAdmin: value.pausedByAdmin }
      );
    case 'fence':
      return value && auditedFence(value);
    default:
      return value;
  }
}

export async function auditChange(tx: Queryable, change: Change): Promise<void> {
  const { kind, key } = change;
  const shown = shownOf(change);
  const isOwned = kind === 'fence' || kind === 'subscription' || kind === 'audience';
  if (shown !== undefined)
    await auditState(tx, { kind, key, subscriber: isOwned ? key.split('/')[0] : undefined }, shown);
}
