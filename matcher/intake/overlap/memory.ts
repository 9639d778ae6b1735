import { type LaneMark, moveOf } from '../../../shared/sources/lane-mark.ts';
import type { PrintLog } from './print-log.ts';
import type { Chunk } from './prints.ts';

/** Of one topic. Each takes about 37 bytes while its overlap is being read. */
const MAX_REMEMBERED_RECORDS = 10_000_000;

/** The prints of what was taken from one topic before the source's latest move. */
export interface Memory {
  /** In the order written. */
  chunks: Chunk[];
  recordCount: number;
  /** Whether any chunk of the source has been dropped, by retention or for room. */
  isTrimmed: boolean;
  /** No claim of the latest move lies before this offset of the print log. */
  claimsOffset: number;
}

export async function recall(
  prints: PrintLog,
  topic: string,
  move: number,
  signal: AbortSignal,
): Promise<Memory> {
  const chunks: (Chunk | undefined)[] = [];
  let [recordCount, droppedCount, claimsOffset] = [0, 0, Infinity];
  const { endOffset, isWhole } = await prints.read(0, signal, (chunk, offset) => {
    if (chunk.topic !== topic) return;
    if (chunk.kind === 'claim' && moveOf(chunk) === move) claimsOffset = Math.min(claimsOffset, offset);
    if (chunk.kind !== 'taken' || moveOf(chunk) >= move) return;
    // A copy, which does not keep its whole fetch in memory.
    chunks.push({ ...chunk, bytes: Buffer.from(chunk.bytes) });
    for (recordCount += chunk.count; recordCount > MAX_REMEMBERED_RECORDS; droppedCount++) {
      recordCount -= chunks[droppedCount]?.count ?? 0;
      chunks[droppedCount] = undefined;
    }
  });
  return {
    chunks: chunks.filter((chunk) => chunk !== undefined),
    recordCount,
    isTrimmed: !isWhole || droppedCount > 0,
    claimsOffset: Math.min(claimsOffset, endOffset),
  };
}

/**
 * The timestamp of the newest record that was taken and has no print; -1 if there is none. `marks` are the topic's
 * from before the move, and tell of lanes that have no prints at all.
 */
export function forgottenThroughMs({ chunks }: Memory, marks: readonly LaneMark[]): number {
  const timesMs = new Map<string, number>();
  const note = (lane: Chunk | LaneMark, timeMs: number): void => {
    const key = `${moveOf(lane)}/${lane.partition}`;
    if (!timesMs.has(key)) timesMs.set(key, timeMs);
  };
  for (const chunk of chunks) note(chunk, chunk.priorMs);
  for (const mark of marks) note(mark, mark.lastRecord?.timestampMs ?? -1);
  return Math.max(-1, ...timesMs.values());
}
