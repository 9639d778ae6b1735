import { readLayout } from '../shared/database/cluster.ts';
import { InputError } from '../shared/input-error.ts';
import type { ClusterLayout } from '../shared/layout.ts';
import { sleep } from '../shared/runtime/retry.ts';
import { runTogether } from '../shared/runtime/task.ts';
import { TOPICS } from '../shared/topics.ts';
import type { LoadContext } from './load.ts';
import { watchShards } from './shard-reports.ts';

/** A shard that has not begun by then has no matcher, or Kafka is down. It will load the version when it must. */
const BEGIN_TIMEOUT_MS = 10_000;
/** An heir begins only once its parent has stopped and it has restored its share of the state. */
const HEIR_BEGIN_TIMEOUT_MS = 60_000;
const FINISH_TIMEOUT_MS = 600_000;

/** Where the shards' next reports will be. Undefined if Kafka does not answer, or none will come. */
export async function statusEnd({ kafka, signal, isAlone }: LoadContext): Promise<number | undefined> {
  if (isAlone) return undefined;
  let end: number | undefined;
  const asking = kafka.admin.partitionOffsets(TOPICS.status, 0).then(
    ({ endOffset }) => {
      end = endOffset;
    },
    () => {},
  );
  await runTogether(signal, [(stop) => Promise.race([asking, sleep(BEGIN_TIMEOUT_MS, stop)])]);
  return end;
}

interface Stage {
  key: string;
  /** Where the status topic ended before the version was staged. */
  offset: number;
}

/** Returns the layout's shards that began to load the version and did not finish. A later layout ends the wait. */
async function awaitLayout(
  context: LoadContext,
  { key, offset }: Stage,
  layout: ClusterLayout,
): Promise<number[]> {
  const isLoaded = new Map<number, boolean>();
  const loading = (): number[] => [...isLoaded].flatMap(([shard, isDone]) => (isDone ? [] : [shard]));
  let isOutgrown = false;
  await watchShards(context, {
    offset,
    onReport({ shard, preloads }, shardCount) {
      const preload = preloads?.find((each) => each.key === key);
      if (preload && shardCount === layout.shardCount) isLoaded.set(shard, preload.isDone);
      isOutgrown ||= shardCount > layout.shardCount;
    },
    async wait(reported, stop) {
      const beginMs = layout.growth ? HEIR_BEGIN_TIMEOUT_MS : BEGIN_TIMEOUT_MS;
      await reported.until(() => isOutgrown || isLoaded.size === layout.shardCount, stop, beginMs);
      await reported.until(() => isOutgrown || loading().length === 0, stop, FINISH_TIMEOUT_MS);
    },
  });
  return loading();
}

/** Waits until every shard that is at work holds the staged version. */
export async function awaitPreloads(context: LoadContext, stage: Stage): Promise<void> {
  const layout = await readLayout(context.db);
  const loading = await awaitLayout(context, stage, layout);
  // If the cluster has grown meanwhile, those shards will never take the version, and their heirs must load it.
  if ((await readLayout(context.db)).shardCount !== layout.shardCount) return awaitPreloads(context, stage);
  if (loading.length === 0) return;
  // Switching would stop that shard until it could.
  throw new InputError(
    `shard ${loading[0]} could not load the version in ${FINISH_TIMEOUT_MS / 60_000} minutes: its matcher's log says why`,
  );
}
