/** A stop is a stretch in which one shard made no matches for one subscription, so that they cost it nothing. */

/**
 * `held` and `rate`: too many of its matches were waiting. `suspended`: its subscriber was. `paused` and `deleted`:
 * it was, but the shard was too far behind to wait for that change to come up in its log.
 */
export type StopCause = 'held' | 'rate' | 'suspended' | 'paused' | 'deleted';

/**
 * A match's turn is the later of its own time and its source's clock when it fired. Each match that a stop left out
 * had its turn from `fromMs` to `toMs`, both included. Some others that did were made all the same.
 */
export interface Stop {
  /** Counts the subscription's stops in the shard and its ancestors, from 1. */
  number: number;
  cause: StopCause;
  sourceSerial: number;
  fromMs: number;
  /** Null while it lasts. */
  toMs: number | null;
}
