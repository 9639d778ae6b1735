import type { Resumption } from '../../../shared/model/source-cluster.ts';
import { type LaneMark, moveOf, type Overlap } from '../../../shared/sources/lane-mark.ts';
import { forgottenThroughMs, type Memory } from './memory.ts';

/** The least part of the overlap that must have prints for the rest to be passed over unchecked. */
const MIN_CHECKED_SHARE = 0.1;

export interface OverlapPlan extends Overlap {
  /**
   * `shortened`: only the overlap's later part has prints, and the rest counts as read.
   * `unchecked`: too little of it has, so records may be taken twice.
   */
  coverage: 'whole' | 'shortened' | 'unchecked';
  /** A reader of the cluster that was left did not sign off, so its last records may have no prints. */
  mayLackLastPrints: boolean;
}

export interface Move extends Resumption {
  number: number;
  overlapMs: number;
  /** The topic's, from before the move. */
  marks: readonly LaneMark[];
}

/** Chooses what to read again after a move, by what there are prints of. */
export function planOverlap(memory: Memory, move: Move, nowMs: number): OverlapPlan {
  const { overlapMs, earlierFromMs = Infinity, createdAtMs = 0 } = move;
  const forgottenMs = forgottenThroughMs(memory, move.marks);
  // Going back to where the cluster was left finds what it never passed on. That takes prints of all since then.
  const remembersStay =
    forgottenMs < earlierFromMs &&
    (!memory.isTrimmed || memory.chunks.some((chunk) => moveOf(chunk) < move.number - 1));
  const fromMs = remembersStay ? Math.min(move.fromMs, earlierFromMs) : move.fromMs;
  const newestMs = memory.chunks.reduce((newest, chunk) => Math.max(newest, chunk.newestMs), forgottenMs);
  const mayLackLastPrints = move.marks.some(
    (mark) => moveOf(mark) === move.number - 1 && !mark.isFullyPrinted,
  );
  const common = { fromMs, untilMs: Math.min(newestMs, nowMs) + overlapMs, mayLackLastPrints };

  if (forgottenMs < fromMs) {
    // What is older than the source, and than all that it ever took, was there before it and is not its to read.
    const beganAtMs = memory.chunks.reduce((oldest, chunk) => Math.min(oldest, chunk.oldestMs), createdAtMs);
    const knowsBeginning = forgottenMs < 0 && memory.recordCount > 0;
    return { ...common, floorMs: knowsBeginning ? beganAtMs : forgottenMs + 1, coverage: 'whole' };
  }
  const checkedMs = fromMs + overlapMs - forgottenMs;
  return checkedMs > overlapMs * MIN_CHECKED_SHARE
    ? { ...common, floorMs: forgottenMs + 1, coverage: 'shortened' }
    : { ...common, floorMs: fromMs, coverage: 'unchecked' };
}
