/**
 * Says whose work the thread is doing, in one word of memory that another thread can sample. That costs the hot path
 * a store, where reading a clock would cost more than most of the work. No match depends on it.
 *
 * An account is a subscription's serial, a fence's account, or `SHARED`. Whoever bills one must bill `SHARED`, or the
 * account that it found, before it returns to work that all subscribers share.
 */

export const SHARED = 0;

export const BILLED = new Int32Array(new SharedArrayBuffer(4));

export function bill(account: number): void {
  BILLED[0] = account;
}

export const billedAccount = (): number => BILLED[0];

export const ruleAccount = (rule: { subscription: { serial: number } }): number => rule.subscription.serial;

/** From the fence's number in the rule book. It is negative, so it is no serial. */
export const fenceAccount = (fenceNumber: number): number => ~fenceNumber;
