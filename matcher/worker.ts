import { CellTables } from '../shared/config/config-loader.ts';
import { Courier } from '../shared/delivery/courier.ts';
import type { GroupMember } from '../shared/kafka/client.ts';
import type { RoleContext } from '../shared/runtime/role.ts';
import { aborted, runTogether } from '../shared/runtime/task.ts';
import { Turns } from '../shared/runtime/turns.ts';
import type { RoleProcess } from '../shared/status/heartbeat.ts';
import type { Store } from '../shared/storage/store.ts';
import { MATCHERS_GROUP } from '../shared/topics.ts';
import { ConfigFeed } from './config-feed.ts';
import { MatchRenderer } from './core/delivery/match-renderer.ts';
import { ShardConfigBuilder } from './core/rules/shard-config-builder.ts';
import { billedRenderer } from './costs/billed-renderer.ts';
import { CostMeter } from './costs/cost-meter.ts';
import type { Profile } from './costs/profiler.ts';
import { DailyQuotas } from './delivery/daily-quotas.ts';
import { MatchRates } from './delivery/match-rates.ts';
import { Outboxes } from './delivery/outboxes.ts';
import { SendShares } from './delivery/send-shares.ts';
import { Intake } from './intake/intake.ts';
import type { IntakeOptions } from './intake/source-intake.ts';
import type { MatcherKafka, WorkerContext } from './ports.ts';
import { ConfigCosts } from './runtime/config-costs.ts';
import type { DiskHealth } from './runtime/disk-watch.ts';
import { keepHeartBeating } from './runtime/heart.ts';
import type { LocalCopies } from './runtime/local-copy.ts';
import { isShard, OwnedShards } from './runtime/owned-shards.ts';
import type { ShardContext } from './runtime/shard-context.ts';

export interface WorkerOptions extends IntakeOptions {
  checkpointIntervalMs: number;
  largeCheckpointCount: number;
  maxLooseMatches: number;
  maxHeldMatches: number;
  /** However low its rate, a subscriber may have so many matches waiting for it without a stop. */
  minRateBacklog: number;
  sessionTimeoutMs: number;
}

export interface WorkerPorts {
  self: RoleProcess;
  kafka: MatcherKafka;
  store: Store;
  copies: LocalCopies;
  disk: DiskHealth;
  fetchSchema: WorkerContext['fetchSchema'];
  busyShare: ShardContext['busyShare'];
  isLive: ShardContext['isLive'];
  takeProfile(): Profile;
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
  const worker: WorkerContext = {
    kafka,
    appender: kafka.openAppender(),
    fetchSchema: ports.fetchSchema,
    log,
    fail: (error) => failure.abort(error),
  };
  const feed = new ConfigFeed(worker);
  const quotas = new DailyQuotas(worker, feed.book);
  await feed.load(role.signal);
  await quotas.load(role.signal);

  const intake = new Intake(worker, feed, options);
  const outboxes = new Outboxes();
  const shards: ShardContext = {
    ...ports,
    worker,
    feed,
    configBuilder: new ShardConfigBuilder(feed.book),
    configCosts: new ConfigCosts(),
    cellTables: new CellTables(ports.store),
    preloadTurns: new Turns(),
    courier: new Courier(kafka, billedRenderer(new MatchRenderer(feed.book))),
    costs: new CostMeter(feed.book, ports.takeProfile),
    quotas,
    rates: new MatchRates({
      book: feed.book,
      sentByOthers: (subscriber) => quotas.sentByOthers(subscriber),
      ownShare: () => outboxes.ownShare,
      minBacklog: options.minRateBacklog,
    }),
    sendShares: new SendShares(),
    outboxes,
    checkpointers: new Set(),
    logReader: kafka.openReader(),
    changelogReader: kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 }),
    checkpointIntervalMs: options.checkpointIntervalMs,
    largeCheckpointCount: options.largeCheckpointCount,
    maxLooseMatches: options.maxLooseMatches,
    maxHeldMatches: options.maxHeldMatches,
  };

  const owned = new OwnedShards(shards);
  const workOf = () => ({ shards: owned.report(), sources: intake.report(), diskFault: ports.disk.fault });

  // These loops outlive the role's signal, since handing over needs them.
  await runTogether(failure.signal, [
    (signal) => feed.follow(signal),
    (signal) => quotas.run(signal),
    (signal) => shards.costs.run(worker, signal),
    (signal) => intake.run(signal),
    (signal) => keepHeartBeating(worker, ports.self, workOf, signal),
    (signal) => serveGroup(worker, owned, intake, ports.disk, options, role, signal),
  ]);
  failure.signal.throwIfAborted();
}

async function serveGroup(
  { kafka }: WorkerContext,
  shards: OwnedShards,
  intake: Intake,
  disk: DiskHealth,
  options: WorkerOptions,
  role: RoleContext,
  signal: AbortSignal,
): Promise<void> {
  await intake.firstLook(signal);
  let toldFault = disk.fault;
  const member: GroupMember = kafka.joinGroup({
    groupId: MATCHERS_GROUP,
    sessionTimeoutMs: options.sessionTimeoutMs,
    resources: () => ({ ...shards.resources(), ...intake.resources() }),
    // If no matcher's disk is sound, all go on trying: some shards may fit. Intake needs no disk.
    lastResortFor: () => (disk.fault === undefined ? [] : Object.keys(shards.resources())),
    onAssigned: (unit) =>
      isShard(unit) ? shards.assign(unit, () => member.confirm(unit), signal) : intake.assign(unit),
    onRevoked: (unit, how) => (isShard(unit) ? shards.revoke(unit, how) : intake.revoke(unit)),
  });
  intake.onResourcesChanged = () => member.rejoin();
  role.ready();
  await runTogether(signal, [
    (stop) => shards.run(() => member.rejoin(), stop),
    async (stop) => {
      while (await disk.changed.until(() => disk.fault !== toldFault, stop)) {
        toldFault = disk.fault;
        member.rejoin();
      }
    },
    (stop) => aborted(role.signal, stop),
  ]);
  await member.leave();
}
