/** The events of a source in a reconciliation's workspace, and what else a live tag of that source depends on. */
import type { LiveTagConfig } from '../../shared/config/change.ts';
import { type Layout, shardsOf } from '../../shared/layout.ts';
import { selectLiveTags } from '../../shared/live-tags/rows.ts';
import type { Source } from '../../shared/model/source.ts';
import { filesToRead } from '../archive/files.ts';
import { eventsWholeFromMs } from '../archive/gaps.ts';
import type { Standstill } from '../archive/stall-follower.ts';
import { EVENT_ORDER } from '../archive/tables.ts';
import type { ArchiverContext } from '../context.ts';
import { loadTimelines, renamingChanges, type Timeline } from '../past-config.ts';
import { placeEvents } from '../placement.ts';
import { loadStandstills } from '../standstills.ts';
import type { Workspace } from '../workspace.ts';
import { NEVER_MS, startsMsOf, type Version, type Versions } from './versions.ts';

export interface TagFeed {
  serial: number;
  source: Source;
  /** The table of its events, numbered by `seq`. */
  events: string;
  /** By shard, as are the standstills. */
  timelines: readonly Timeline[];
  standstills: readonly Standstill[][];
  /** The changes at which the shards forgot its subjects. */
  renamedBy: readonly number[];
  /** Given a tag's oldest kept version: from when the archive has all the events that it took. Undefined for ever. */
  wholeFromMsFor(oldest: Version<LiveTagConfig>): number | undefined;
}

interface Reader {
  workspace: Workspace;
  versions: Versions;
  layout: Layout;
  sourceSerial: number;
  timelines: readonly Timeline[];
}

/** Makes a table of the source's events before `toMs` that meet `where`, numbered by `seq` in the order of their time. */
export async function loadEvents(
  { db }: ArchiverContext,
  { workspace, layout }: Pick<Reader, 'workspace' | 'layout'>,
  { name, sourceSerial, toMs, where }: { name: string; sourceSerial: number; toMs: number; where: string },
): Promise<void> {
  const keys = await filesToRead(db, 'events', { sourceSerial, toMs });
  await workspace.loadFiles('events', keys, `time_ms < ${toMs} AND ${where}`, name);
  await placeEvents(workspace, name, layout);
  await workspace.run(
    `CREATE OR REPLACE TABLE ${name} AS SELECT *, row_number() OVER (ORDER BY ${EVENT_ORDER}) AS seq FROM ${name}`,
  );
}

/** The reader's own `events` must be there. Of another source, only the same subjects' events are loaded. */
export async function loadTagFeed(
  context: ArchiverContext,
  reader: Reader,
  { id, serial }: { id: string; serial: number },
): Promise<TagFeed> {
  const { db } = context;
  const isOwn = serial === reader.sourceSerial;
  const life = reader.versions.of('source', id).filter(({ value }) => value.serial === serial);
  const timelines = isOwn ? reader.timelines : await loadTimelines(db, serial, reader.layout);
  const standstills: Standstill[][] = [];
  for (const shard of shardsOf(reader.layout)) {
    const both = new Map([
      [reader.sourceSerial, reader.timelines[shard.index]],
      [serial, timelines[shard.index]],
    ]);
    standstills.push(await loadStandstills(db, shard, both, reader.sourceSerial));
  }
  const events = isOwn ? 'events' : `events_${serial}`;
  const where = 'subject IN (SELECT subject FROM events)';
  if (!isOwn)
    await loadEvents(context, reader, { name: events, sourceSerial: serial, toMs: NEVER_MS, where });
  const gapMs = await eventsWholeFromMs(db, serial);
  const tags = await selectLiveTags(db, 'source = $1', [id]);
  return {
    serial,
    source: life[life.length - 1].value.body,
    events,
    timelines,
    standstills,
    renamedBy: renamingChanges(life.map(({ change }) => change)),
    wholeFromMsFor({ from, value }) {
      const startsMs = startsMsOf(timelines, from);
      // Replaced versions age out, and with them what is known of the events that they chose.
      if (tags.some(({ serial, firstChange }) => serial === value.serial && firstChange < from))
        return Math.max(gapMs ?? 0, ...startsMs);
      return gapMs !== undefined && Math.min(...startsMs) < gapMs ? gapMs : undefined;
    },
  };
}
