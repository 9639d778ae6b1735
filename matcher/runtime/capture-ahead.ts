import type { Shard } from '../core/shard.ts';
import type { PutState } from '../core/source-state.ts';
import type { Steps } from '../core/state/steps.ts';
import type { ShardContext } from './shard-context.ts';

/** After this, much of what was encoded has changed again. */
const LONGEST_MS = 2000;

/**
 * The parts of a checkpoint that are worth doing while the log goes on. That is more work in all, so it is only for a
 * live shard with much to write, and for as long as it keeps up with its log.
 */
export function* captureAhead(
  shard: Shard,
  { isLive, largeCheckpointCount }: Pick<ShardContext, 'isLive' | 'largeCheckpointCount'>,
  put: PutState,
  isKeepingUp: () => boolean,
): Iterable<Steps<unknown>> {
  const hasLiveSource = shard.sourceShards().some(({ state }) => isLive(state.clockMs));
  if (!hasLiveSource || shard.unstoredCount < largeCheckpointCount) return;
  const giveUpAtMs = Date.now() + LONGEST_MS;
  for (const steps of shard.checkpointAhead(put)) {
    if (!isKeepingUp() || Date.now() > giveUpAtMs) return;
    yield steps;
  }
}
