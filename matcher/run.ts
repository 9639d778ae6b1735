import { KafkaClient, ownKafkaConnection } from '../shared/kafka/client.ts';
import type { RoleContext } from '../shared/runtime/role.ts';
import type { MatcherSettings } from '../shared/settings.ts';
import { fetchSchema } from '../shared/sources/schema-registry.ts';
import { newRoleProcess } from '../shared/status/heartbeat.ts';
import { openStorage } from '../shared/storage/open-store.ts';
import { Profiler } from './costs/profiler.ts';
import { DiskWatch } from './runtime/disk-watch.ts';
import { rocksCopies } from './runtime/rocks-copies.ts';
import { stateDisk } from './runtime/state-disk.ts';
import { runWorker } from './worker.ts';

/** About 20 ms of encoding. */
const LARGE_CHECKPOINT_COUNT = 20_000;
/** For each shard: a few megabytes. */
const MAX_LOOSE_MATCHES = 20_000;
/** So few cost too little to be worth a stop. */
const MIN_RATE_BACKLOG = 10_000;

const BUSY_SAMPLE_MS = 1000;
const LIVE_WITHIN_MS = 60_000;

function busyShareMeter(): () => number {
  let [since, sinceMs, share] = [performance.eventLoopUtilization(), performance.now(), 0];
  return () => {
    if (performance.now() - sinceMs < BUSY_SAMPLE_MS) return share;
    share = performance.eventLoopUtilization(since).utilization;
    [since, sinceMs] = [performance.eventLoopUtilization(), performance.now()];
    return share;
  };
}

export async function runMatcher(settings: MatcherSettings, role: RoleContext): Promise<void> {
  const kafka = new KafkaClient(ownKafkaConnection(settings), 'weir-matcher', role.log);
  const disk = new DiskWatch(stateDisk(settings.WEIR_STATE_DIR), role.log);
  role.unreadyWhile?.(() => disk.fault);
  const profiler = new Profiler(role.log);
  const ports = {
    self: newRoleProcess(),
    kafka,
    fetchSchema,
    busyShare: busyShareMeter(),
    isLive: (timeMs: number) => Date.now() - timeMs < LIVE_WITHIN_MS,
    takeProfile: () => profiler.take(),
    store: await openStorage(settings),
    disk,
    copies: disk.watch(rocksCopies(settings.WEIR_STATE_DIR)),
  };
  const options = {
    packWindowMs: settings.WEIR_PACK_WINDOW_MS,
    maxEventsAhead: settings.WEIR_MAX_EVENTS_AHEAD,
    maxEventsApart: settings.WEIR_MAX_EVENTS_APART,
    checkpointIntervalMs: settings.WEIR_CHECKPOINT_INTERVAL_MS,
    largeCheckpointCount: LARGE_CHECKPOINT_COUNT,
    maxLooseMatches: MAX_LOOSE_MATCHES,
    maxHeldMatches: settings.WEIR_MAX_HELD_MATCHES,
    minRateBacklog: MIN_RATE_BACKLOG,
    sessionTimeoutMs: settings.WEIR_SESSION_TIMEOUT_MS,
  };
  try {
    await disk.look(role.signal);
    void disk.run(role.signal);
    await runWorker(ports, options, role);
  } catch (error) {
    // Being stopped before it has started is no failure.
    if (error !== role.signal.reason) throw error;
  } finally {
    await Promise.all([kafka.close(), profiler.stop()]);
  }
}
