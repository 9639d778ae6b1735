import type { Json } from '../../shared/json.ts';

export interface OpenVisit {
  fence: string;
  enteredAtMs: number;
  lastSeenAtMs: number;
  /** Set in its grace. */
  leftAtMs: number | undefined;
  /** If no event comes. */
  endsAtMs: number;
}

/** One subject's state, for explaining. */
export interface Inspection {
  visits: OpenVisit[];
  /** What one scenario remembers: the last value that it followed, the period's sum, or only when. */
  last?: { timeMs: number; value?: Json };
}
