import { z } from 'zod';
import { inSnapshot } from '../../../shared/database/database.ts';
import { fromKafka } from '../../http/from-kafka.ts';
import type { Services } from '../../sync/services.ts';
import { loadedStatus } from '../../sync/status/loaded-status.ts';
import { sampleTopics } from '../monitor/sample-subscribers.ts';
import { loadLineage } from './lineage.ts';

const SMALL_FILE_BYTES = 2 ** 20;

const files = z.object({ files: z.int(), bytes: z.int() });

export const wasteView = z.object({
  unreadTopics: z
    .array(z.object({ topic: z.string(), records: z.int() }))
    .describe('They hold matches, and no consumer group has an offset in them'),
  unusedTopics: z.array(z.string()).describe('No subscription writes to them'),
  unusedSources: z.array(z.string()).describe('No subscription or live tag depends on them'),
  neverMatched: z
    .array(z.object({ subscriber: z.string(), id: z.string() }))
    .describe('Running subscriptions with no match so far'),
  unusedTags: z.array(z.string()),
  emptyTagSets: z.array(z.string()),
  emptyAudiences: z.array(z.string()).describe('Lists with no subject'),
  archive: z.object({
    all: files,
    small: files.describe('Under 1 MiB'),
    cold: files.describe('Neither written nor read for a day'),
  }),
});

export async function findWaste(
  services: Pick<Services, 'log' | 'db' | 'kafka' | 'status'>,
): Promise<z.infer<typeof wasteView>> {
  const status = loadedStatus(services);
  const topics = [...(await fromKafka(services.log, sampleTopics(services))).values()].flat();
  return inSnapshot(services.db, async (tx) => {
    const nodes = await loadLineage(tx, topics);
    const needed = new Set(nodes.flatMap(({ needs }) => needs));
    const inUse = new Set(
      nodes.filter(({ id, kind }) => kind === 'tag' || needed.has(id)).flatMap(({ needs }) => needs),
    );
    const names = (kind: string, isWaste: (node: (typeof nodes)[number]) => boolean): string[] =>
      nodes.filter((node) => node.kind === kind && isWaste(node)).map(({ name }) => name);
    const running = await tx.query<{ subscriber: string; id: string; serial: number }>(
      "SELECT subscriber, id, serial FROM subscriptions WHERE state = 'running' ORDER BY 1, 2",
    );
    const column = async (sql: string): Promise<string[]> =>
      (await tx.query<{ name: string }>(sql)).map(({ name }) => name);
    const filesWhere = async (where: string): Promise<z.infer<typeof files>> =>
      (
        await tx.query<z.infer<typeof files>>(
          `SELECT count(*) AS files, coalesce(sum(bytes), 0)::bigint AS bytes FROM archive_files WHERE state = 'live' AND ${where}`,
        )
      )[0];
    return {
      unreadTopics: topics
        .filter(({ groups, retained }) => groups.length === 0 && retained > 0)
        .map(({ name, retained }) => ({ topic: name, records: retained })),
      unusedTopics: names('channel', ({ needs }) => needs.length === 0),
      unusedSources: names('source', ({ id }) => !inUse.has(id)),
      neverMatched: running
        .filter(({ serial }) => status.counts(serial).matched === 0)
        .map(({ serial: _, ...name }) => name),
      unusedTags: names('tag', ({ id }) => !needed.has(id)),
      emptyTagSets: await column('SELECT id AS name FROM tag_sets WHERE subjects = 0'),
      emptyAudiences: await column("SELECT subscriber || '/' || id AS name FROM audiences WHERE listed = 0"),
      archive: {
        all: await filesWhere('true'),
        small: await filesWhere(`bytes < ${SMALL_FILE_BYTES}`),
        cold: await filesWhere("greatest(archived_at, read_at) < now() - interval '1 day'"),
      },
    };
  });
}
