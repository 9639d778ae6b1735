/** An export that was cut short is still a valid table. Only a comparison with what it replaces shows the loss. */
import { InputError } from '../shared/input-error.ts';

export const isUnderHalf = (after: number, before: number): boolean => 2 * after < before;

/** Says so if more than half would be lost: "the set would shrink from 90 subjects to 4, …". */
export function shrinking(what: string, unit: string, before: number, after: number): string[] {
  if (!isUnderHalf(after, before)) return [];
  return [`${what} would shrink from ${before} ${unit} to ${after}, as if the file were cut short`];
}

/** The console offers to go on after a refusal that names `force=true`. */
export function refuseLosses(losses: string[]): void {
  if (losses.length === 0) return;
  throw new InputError(`${losses.join('; and ')}: if that is meant, send it again with force=true`);
}
