import type { Change } from './change.ts';

/** The config that these changes, in order, end in: the last of each entity that still exists. */
export const latestOf = (changes: readonly Change[]): Change[] =>
  [...new Map(changes.map((change) => [`${change.kind}/${change.key}`, change])).values()]
    .filter(({ value }) => value !== null)
    .sort((a, b) => a.number - b.number);
