import type { Json } from '../../shared/json.ts';
import { roundOff } from './round-off.ts';

/** The values that a reading or a total has just passed: all between two ends, and one of the ends. */
export interface Crossing {
  readonly low: number;
  readonly high: number;
  readonly includes: 'low' | 'high';
}

export function isCrossed(value: number, { low, high, includes }: Crossing): boolean {
  return includes === 'low' ? low <= value && value < high : low < value && value <= high;
}

/** A subject's own value, as a multiple of one of its tags. NaN, which nothing crosses, if the tag is missing. */
export function ownValueOf(tagValue: Json | undefined, times: number): number {
  return typeof tagValue === 'number' ? roundOff(tagValue * times) : Number.NaN;
}
