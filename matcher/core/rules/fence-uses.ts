/**
 * When each fence is in use on each source. Only then does it have visits there.
 *
 *     subscription A   ├──────────┤
 *     subscription B         ├───────────┤        ├───────▶     config numbers
 *     uses             ├─────────────────┤        ├───────▶
 *
 * Each use starts afresh, even in a shard that takes the end of one and the start of the next in one step. So no
 * match depends on how many changes a marker covers.
 */
import { ownedKey, type SubscriptionConfig, usesItsFences } from '../../../shared/config/change.ts';
import { cooldownMsOf } from './rule.ts';

/** For the config numbers `from` ≤ n < `until`. */
export interface FenceUse {
  readonly from: number;
  until: number;
  userCount: number;
  /** From this config to the use's end, its only users are those that an admin then paused, and none has a cooldown. */
  owedUntil: number;
  /** The change that deleted its subscriber, or Infinity. */
  ownerDeletedAt: number;
}

/** One fence's uses on one source, oldest first. It is the same array for as long as the book has any. */
export type UsesOfFence = readonly FenceUse[];

interface Holding {
  readonly sourceId: string;
  readonly subscription: SubscriptionConfig;
}

const fenceKeysOf = ({ subscriber, body }: SubscriptionConfig): string[] =>
  (body.params.fences ?? []).map((id) => ownedKey(subscriber, id));

export class FenceUses {
  /** The last change that lets a shard which has not reached it drop a use early. See `findUse`. */
  lastCut = 0;
  /** By source, and then by fence key. */
  private readonly bySource = new Map<string, Map<string, FenceUse[]>>();
  /** By subscription key. */
  private readonly holdings = new Map<string, Holding>();

  /** Takes a subscription as it is from change `number` on. `sourceId` is that of its scenario. */
  set(
    key: string,
    subscription: SubscriptionConfig | undefined,
    sourceId: string | undefined,
    number: number,
  ): void {
    const earlier = this.holdings.get(key);
    const now =
      subscription?.body.params.fences && sourceId && usesItsFences(subscription)
        ? { sourceId, subscription }
        : undefined;
    if (now === undefined) this.holdings.delete(key);
    else this.holdings.set(key, now);

    // Visits that are dropped early start no cooldown, so a live match could follow the backfill of theirs.
    if (earlier !== undefined && cooldownMsOf(earlier.subscription) > 0)
      for (const fenceKey of fenceKeysOf(earlier.subscription))
        this.lastUseOf(earlier.sourceId, fenceKey).owedUntil = number;

    const dropped = new Set(earlier && fenceKeysOf(earlier.subscription));
    if (now !== undefined) {
      for (const fenceKey of new Set(fenceKeysOf(now.subscription))) {
        const isKept = now.sourceId === earlier?.sourceId && dropped.delete(fenceKey);
        if (!isKept) this.acquire(now.sourceId, fenceKey, number);
      }
    }
    if (earlier === undefined) return;
    for (const fenceKey of dropped)
      this.release(earlier.sourceId, fenceKey, number, subscription?.pausedByAdmin === true);
  }

  noteDeleted(subscriber: string, number: number): void {
    const prefix = ownedKey(subscriber, '');
    for (const byFence of this.bySource.values()) {
      for (const [fenceKey, uses] of byFence) {
        if (!fenceKey.startsWith(prefix)) continue;
        for (const use of uses) use.ownerDeletedAt = Math.min(use.ownerDeletedAt, number);
        this.lastCut = number;
      }
    }
  }

  /** By source, and then by fence key. */
  all(): ReadonlyMap<string, ReadonlyMap<string, UsesOfFence>> {
    return this.bySource;
  }

  /** Whether a shard that looks ahead lacks the visits of a fence that this subscription uses at config `number`. */
  isCutOff(
    subscription: SubscriptionConfig,
    sourceId: string,
    number: number,
    foreseenThrough: number,
  ): boolean {
    const byFence = this.bySource.get(sourceId);
    return (
      foreseenThrough > number &&
      fenceKeysOf(subscription).some((key) => !findUse(byFence?.get(key) ?? [], number, foreseenThrough))
    );
  }

  forgetBefore(horizon: number): void {
    for (const [sourceId, byFence] of this.bySource) {
      for (const [fenceKey, uses] of byFence) {
        while (uses.length > 0 && uses[0].until <= horizon) uses.shift();
        if (uses.length === 0) byFence.delete(fenceKey);
      }
      if (byFence.size === 0) this.bySource.delete(sourceId);
    }
  }

  private acquire(sourceId: string, fenceKey: string, number: number): void {
    const byFence = this.bySource.get(sourceId) ?? new Map<string, FenceUse[]>();
    const uses = byFence.get(fenceKey) ?? [];
    this.bySource.set(sourceId, byFence.set(fenceKey, uses));
    const last = uses.at(-1);
    if (last === undefined || last.until < number) {
      uses.push({ from: number, until: Infinity, userCount: 1, owedUntil: number, ownerDeletedAt: Infinity });
      return;
    }
    last.until = Infinity;
    last.userCount++;
  }

  private lastUseOf(sourceId: string, fenceKey: string): FenceUse {
    const use = this.bySource.get(sourceId)?.get(fenceKey)?.at(-1);
    if (use === undefined) throw new Error(`the use of the fence ${fenceKey} was forgotten while it lasted`);
    return use;
  }

  private release(sourceId: string, fenceKey: string, number: number, isByAdmin: boolean): void {
    const use = this.lastUseOf(sourceId, fenceKey);
    if (!isByAdmin) use.owedUntil = number;
    if (--use.userCount > 0) return;
    use.until = number;
    if (isByAdmin) this.lastCut = number;
  }
}

/**
 * The use at config `number`, if any. A shard that looks ahead, through change `foreseenThrough`, has none if by then
 * the subscriber is deleted, or an admin has paused all who are left in it. Neither can be undone in a way that
 * continues the use, so a use that one owner of the shard has dropped is dropped by every later one.
 */
export function findUse(uses: UsesOfFence, number: number, foreseenThrough: number): FenceUse | undefined {
  const use = uses.findLast(({ from }) => from <= number);
  if (use === undefined || use.until <= number || use.ownerDeletedAt <= foreseenThrough) return undefined;
  return use.until <= foreseenThrough && use.owedUntil <= number ? undefined : use;
}
