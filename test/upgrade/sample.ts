/** All that a stopped cluster holds, as files: PostgreSQL's dump, Kafka's records and the storage. */

import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { POSTGRES } from '../../infra/stack/programs.ts';
import { beside, provide } from '../../infra/stack/provide.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { firstLayout } from '../../shared/layout.ts';
import { internalTopics, TOPICS } from '../../shared/topics.ts';
import { readPartition } from '../support/gateway.ts';

export const sampleFolder = (version) => join(import.meta.dirname, '../golden/cluster', version);
export const readJson = (folder, name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
export const writeJson = (folder, name, value) =>
  writeFileSync(join(folder, name), `${JSON.stringify(value, null, 1)}\n`);

export async function dumpPostgres(url) {
  const postgres = await provide(POSTGRES, { signal: new AbortController().signal, report() {} });
  const dump = execFileSync(beside(postgres, 'pg_dump'), ['--inserts', '--no-owner', url], {
    encoding: 'utf8',
  });
  return dump.replace(/^(--|\\).*\n/gm, '').replace(/\n{2,}/g, '\n');
}

async function topicIdOf(kafka, topic) {
  const reader = kafka.openReader({ maxWaitMs: 1 });
  const { endOffset } = await kafka.admin.partitionOffsets(topic, 0);
  return (await reader.read(topic, 0, endOffset).finally(reader.close)).topicId;
}

/** What these subscribers' topics hold, each match once, in order of id. */
export async function matchesOf(kafka, subscribers) {
  const topics = (await kafka.admin.listTopics()).filter((topic) =>
    subscribers.some((id) => topic.startsWith(`weir.out.${id}.`)),
  );
  const read = (topic) => readPartition(kafka, topic, 0, (record) => String(record.value()));
  const texts = new Set((await Promise.all(topics.map(read))).flat());
  return [...texts].map((text) => JSON.parse(text)).sort((a, b) => (a.id < b.id ? -1 : 1));
}

export async function saveSample(folder, env, kafka) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'postgres.sql'), await dumpPostgres(env.WEIR_POSTGRES_URL));
  cpSync(env.WEIR_STORAGE, join(folder, 'storage'), {
    recursive: true,
    filter: (path) => !path.includes('scratch'),
  });
  const topics = [];
  for (const name of (await kafka.admin.listTopics()).sort()) {
    const partitions = [];
    for (const { partition, earliestOffset } of await kafka.admin.offsets(name)) {
      const records = await readPartition(kafka, name, partition, (record) => ({
        key: record.key()?.toString() ?? null,
        value: record.value()?.toString('base64') ?? null,
        headers: record.headers(),
      }));
      partitions.push({ earliestOffset, records });
    }
    topics.push({ name, id: await topicIdOf(kafka, name), partitions });
  }
  writeJson(folder, 'kafka.json', topics);
}

/** Records get the offsets that they had, where any are stored. A broker chooses topics' ids, so those are replaced. */
export async function restoreSample(folder, env, kafka) {
  const topics = readJson(folder, 'kafka.json');
  const newIds = [];
  for (const { name, id, partitions } of topics) {
    const { configs } = internalTopics(firstLayout(1)).find((topic) => topic.name === name) ?? {};
    await kafka.admin.ensureTopic({ name, partitions: partitions.length, configs });
    newIds.push([id, await topicIdOf(kafka, name)]);
  }
  const withNewIds = (text) => newIds.reduce((result, [old, id]) => result.replaceAll(old, id), text);

  const appender = kafka.openAppender();
  for (const { name, partitions } of topics) {
    for (const [partition, { earliestOffset, records }] of partitions.entries()) {
      const trimmed = Array.from({ length: earliestOffset }, () => ({ key: null, value: '' }));
      const kept = records.map(({ value, ...rest }) => {
        const bytes = value === null ? null : Buffer.from(value, 'base64');
        return { ...rest, value: name === TOPICS.progress ? withNewIds(String(bytes)) : bytes };
      });
      if (trimmed.length + kept.length > 0) await appender.append(name, partition, [...trimmed, ...kept]);
      await kafka.admin.trim(name, partition, earliestOffset);
    }
  }
  await appender.close();

  const db = openDatabase(env.WEIR_POSTGRES_URL);
  await db.query(withNewIds(readFileSync(join(folder, 'postgres.sql'), 'utf8'))).finally(db.close);
  cpSync(join(folder, 'storage'), env.WEIR_STORAGE, { recursive: true });
}
