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
import type { MatchRates } from '../delivery/match-rates.ts';
import type { Outboxes } from '../delivery/outboxes.ts';
import type { SendShares } from '../delivery/send-shares.ts';
import type { WorkerContext } from '../ports.ts';
import type { Checkpointer } from './checkpointer.ts';
import type { ConfigCosts } from './config-costs.ts';
import type { LocalCopies } from './local-copy.ts';

/** What the shards of one matcher share. */
export interface ShardContext {
  readonly worker: WorkerContext;
  readonly feed: ConfigFeed;
  readonly configBuilder: ShardConfigBuilder;
  readonly configCosts: ConfigCosts;
  readonly cellTables: CellTables;
  readonly store: Store;
  readonly preloadTurns: Turns;
  readonly copies: LocalCopies;
  readonly courier: Courier<Match>;
  readonly quotas: DailyQuotas;
  readonly costs: CostMeter;
  readonly rates: MatchRates;
  readonly sendShares: SendShares;
  readonly outboxes: Outboxes;
  /** Those of the shards that are running. */
  readonly checkpointers: Set<Pick<Checkpointer, 'isHoldingLog'>>;
  readonly logReader: Reader;
  readonly changelogReader: Reader;
  /** How much of the last second or so the matcher's thread was at work. */
  busyShare(): number;
  /** Whether this event time is so near the present that a fraction of a second's delay would be noticed. */
  isLive(timeMs: number): boolean;
  readonly checkpointIntervalMs: number;
  /** So many changed subjects and waiting events take long enough to encode that the log should go on meanwhile. */
  readonly largeCheckpointCount: number;
  /** A shard makes about this many at a time, and past them it encodes those that are still unsent. */
  readonly maxLooseMatches: number;
  /** For one subscription, in all matchers together. */
  readonly maxHeldMatches: number;
}
