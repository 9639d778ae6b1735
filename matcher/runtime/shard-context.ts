import type { CellTables } from '../../shared/config/config-loader.ts';
import type { Courier } from '../../shared/delivery/courier.ts';
import type { Reader } from '../../shared/kafka/log.ts';
import type { Turns } from '../../shared/runtime/turns.ts';
import type { Store } from '../../shared/storage/store.ts';
import type { ConfigFeed } from '../config-feed.ts';
import type { Match } from '../core/match.ts';
import type { ShardConfigBuilder } from '../core/rules/shard-config-builder.ts';
import type { CostMeter } from '../costs/cost-meter.ts';
import type { DailyQuotas } from '../delivery/daily-quotas.ts';
import type { WorkerContext } from '../ports.ts';
import type { LocalCopies } from './local-copy.ts';

/** What the shards of one matcher share. */
export interface ShardContext {
  readonly worker: WorkerContext;
  readonly feed: ConfigFeed;
  readonly configBuilder: ShardConfigBuilder;
  readonly cellTables: CellTables;
  readonly store: Store;
  readonly preloadTurns: Turns;
  readonly copies: LocalCopies;
  readonly courier: Courier<Match>;
  readonly quotas: DailyQuotas;
  readonly costs: CostMeter;
  readonly logReader: Reader;
  readonly changelogReader: Reader;
  /** How much of the last second or so the matcher's thread was at work. */
  busyShare(): number;
  readonly checkpointIntervalMs: number;
  /** At this many, a shard waits for its matches to be acknowledged or held. */
  readonly maxUnstoredMatches: number;
}
