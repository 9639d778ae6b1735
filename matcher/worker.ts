import type { Logger } from 'pino';
import { CellTables } from '../shared/config/config-loader.ts';
import { Courier } from '../shared/delivery/courier.ts';
import type { GroupMember, Unit } from '../shared/kafka/client.ts';
import { retry } from '../shared/runtime/retry.ts';
import type { RoleContext } from '../shared/runtime/role.ts';
import { aborted, runTogether } from '../shared/runtime/task.ts';
import type { Store } from '../shared/storage/store.ts';
import { MATCHERS_GROUP, TOPICS } from '../shared/topics.ts';
import { ConfigFeed } from './config-feed.ts';
import { MatchRenderer } from './core/delivery/match-renderer.ts';
import { ShardConfigBuilder } from './core/rules/shard-config-builder.ts';
import { DailyQuotas } from './delivery/daily-quotas.ts';
import { Intake } from './intake/intake.ts';
import { ProgressBoard } from './intake/progress-board.ts';
import type { IntakeOptions } from './intake/source-intake.ts';
import type { MatcherKafka, WorkerContext } from './ports.ts';
import type { LocalCopies } from './runtime/local-copy.ts';
import type { ShardContext } from './runtime/shard-context.ts';
import { ShardOwner } from './runtime/shard-owner.ts';
import { Turns } from './runtime/tag-preloader.ts';

/** The group's name for the shards. A source's topics go by `SERIAL/TOPIC`. */
const SHARDS = 'shards';

export interface WorkerOptions extends IntakeOptions {
  checkpointIntervalMs: number;
  maxUnstoredMatches: number;
  sessionTimeoutMs: number;
}

export interface WorkerPorts {
  kafka: MatcherKafka;
  store: Store;
  copies: LocalCopies;
  fetchSchema: WorkerContext['fetchSchema'];
  busyShare: ShardContext['busyShare'];
}

/** One matcher: a member of the group that shares out the shards and the sources' partitions. */
export async function runWorker(
  ports: WorkerPorts,
  options: WorkerOptions,
  role: RoleContext,
): Promise<void> {
  const { kafka } = ports;
  const { log } = role;
  const failure = new AbortController();
  const shardCount = await waitForShardCount(kafka, role.signal, log);
  const worker: WorkerContext = {
    kafka,
    appender: kafka.openAppender(),
    fetchSchema: ports.fetchSchema,
    shardCount,
    log,
    fail: (error) => failure.abort(error),
  };
  const feed = new ConfigFeed(worker);
  const board = new ProgressBoard(worker);
  const quotas = new DailyQuotas(worker, feed.book);
  await Promise.all([feed, board, quotas].map((each) => each.load(role.signal)));

  const intake = new Intake(worker, feed, board, options);
  const shards: ShardContext = {
    ...ports,
    worker,
    feed,
    configBuilder: new ShardConfigBuilder(feed.book),
    cellTables: new CellTables(ports.store),
    preloadTurns: new Turns(),
    courier: new Courier(kafka, new MatchRenderer(feed.book)),
    quotas,
    logReader: kafka.openReader(),
    changelogReader: kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 }),
    checkpointIntervalMs: options.checkpointIntervalMs,
    maxUnstoredMatches: options.maxUnstoredMatches,
  };

  // These loops outlive the role's signal, since handing over needs them.
  await runTogether(failure.signal, [
    (signal) => feed.follow(signal),
    (signal) => board.follow(signal),
    (signal) => quotas.run(signal),
    (signal) => intake.run(signal),
    (signal) => serveGroup(shards, intake, options, role, signal),
  ]);
  failure.signal.throwIfAborted();
}

async function serveGroup(
  context: ShardContext,
  intake: Intake,
  options: WorkerOptions,
  role: RoleContext,
  signal: AbortSignal,
): Promise<void> {
  const { kafka, shardCount } = context.worker;
  const owners = new Map<number, ShardOwner>();
  const ownShard = (unit: Unit): void => {
    const lease = { confirm: () => member.confirm(unit), after: owners.get(unit.partition)?.done, signal };
    owners.set(unit.partition, new ShardOwner(context, unit.partition, lease));
  };
  const member: GroupMember = kafka.joinGroup({
    groupId: MATCHERS_GROUP,
    sessionTimeoutMs: options.sessionTimeoutMs,
    resources: () => ({ [SHARDS]: shardCount, ...intake.resources() }),
    onAssigned: (unit) => (unit.resource === SHARDS ? ownShard(unit) : intake.assign(unit)),
    onRevoked: async (unit, how) =>
      unit.resource === SHARDS ? owners.get(unit.partition)?.release(how) : intake.revoke(unit),
  });
  intake.onResourcesChanged = () => member.rejoin();
  role.ready();
  await aborted(role.signal, signal);
  await member.leave();
}

/** The first gateway creates Weir's topics, and so fixes the shard count. */
function waitForShardCount(kafka: MatcherKafka, signal: AbortSignal, log: Logger): Promise<number> {
  const topics = Object.values(TOPICS);
  return retry({ what: "find Weir's topics", signal, log }, async () => {
    const counts = await kafka.admin.partitionCounts(topics);
    const shardCount = counts.get(TOPICS.shardLog);
    if (shardCount === undefined || counts.size < topics.length)
      throw new Error('no gateway has created them yet');
    return shardCount;
  });
}
