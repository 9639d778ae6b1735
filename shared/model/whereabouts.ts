import type { Source } from './source.ts';

export function isConfined({ area, minFenceCells = 0 }: { area?: object; minFenceCells?: number }): boolean {
  return area !== undefined || minFenceCells > 0;
}

/** A `json` field reveals the fields within it, as "user" does "user.msisdn", and a part reveals some of the whole. */
export const overlaps = (a: string, b: string): boolean =>
  a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);

export function isLocatingField({ cell, lon, lat, locating }: Source, field: string): boolean {
  return [cell, lon, lat, locating].flat().some((name) => name !== undefined && overlaps(name, field));
}
