/**
 * Whose turn it is on one archiver. An owner is a subscriber, an admin, or Weir itself.
 *
 * - An owner has at most one long and one prompt inquiry running here, and its others wait behind them.
 * - A free place goes to the owner with the fewest running anywhere, and among those to the one that has waited longest.
 * - With no place free, a long inquiry that has had its turn is put back, for one that has had much shorter turns or none.
 *   How long a question takes is not known beforehand, and this finds the short ones.
 * - The long inquiry that has run longest is never put back, nor is a prompt one. So each ends, however many come.
 */
import type { Pace } from '../../shared/inquiries/inquiry.ts';

/** A first turn lasts this long for each newcomer, so that a rush of them does not spend its time on fresh starts. */
const TURN_MS = 1500;
/** One that was put back leaves its successor at least this long, or the two would undo each other's short work. */
const RETURN_MS = 30_000;
/** A prompt inquiry mostly ends sooner than a new process would start, so another waits this long for its place. */
const PROMPT_PATIENCE_MS = 10_000;
/** Time for another archiver with a free place to take it. */
const PATIENCE_MS = 300;

export interface Waiting {
  owner: string;
  pace: Pace;
  /** Since it came, or since its owner's last turn ended. */
  waitedMs: number;
  /** Its own, or one of its owner's that it waited behind. 0 for a newcomer. */
  longestTurnMs: number;
  /** How many of its owner's, of its pace, run on any archiver. */
  runningCount: number;
}

export interface Running {
  owner: string;
  pace: Pace;
  ranMs: number;
}

/** `waiting` has the first in line of each owner and pace. Returns what to start, and what must make way for it. */
export function nextTurn<W extends Waiting, R extends Running>(
  waiting: readonly W[],
  running: readonly R[],
  placeCount: number,
): { start: W; putBack?: R } | undefined {
  const longs = running.filter(({ pace }) => pace === 'long').sort((a, b) => b.ranMs - a.ranMs);
  // Where there are places enough, one is kept for prompt inquiries, which would otherwise undo long work.
  const hasRoomForLong = longs.length < Math.max(2, placeCount - 1);
  const eligible = waiting
    .filter(({ owner, pace }) => !running.some((each) => each.owner === owner && each.pace === pace))
    .sort((a, b) => a.runningCount - b.runningCount || b.waitedMs - a.waitedMs);
  const fitting = eligible.find(({ pace }) => pace === 'prompt' || hasRoomForLong);
  if (fitting && running.length < placeCount) return { start: fitting };

  const unserved = eligible
    .filter(({ runningCount, waitedMs }) => runningCount === 0 && waitedMs >= PATIENCE_MS)
    .sort((a, b) => a.longestTurnMs - b.longestTurnMs);
  const newcomerCount = unserved.filter(({ longestTurnMs }) => longestTurnMs === 0).length;
  const placesOf = ({ owner }: R): number => running.filter((each) => each.owner === owner).length;
  const unprotected = longs.slice(1).sort((a, b) => placesOf(b) - placesOf(a) || a.ranMs - b.ranMs);
  for (const start of unserved) {
    const isPrompt = start.pace === 'prompt';
    const awaitsPrompt = isPrompt && longs.length < running.length && start.waitedMs < PROMPT_PATIENCE_MS;
    const leastMs = isPrompt ? TURN_MS : start.longestTurnMs > 0 ? RETURN_MS : TURN_MS * newcomerCount;
    const turnMs = Math.max(leastMs, 2 * start.longestTurnMs);
    const putBack = unprotected.find((each) => each.ranMs >= turnMs && (!awaitsPrompt || placesOf(each) > 1));
    if (putBack) return { start, putBack };
  }
  return undefined;
}
