/** What a live tag of some source depends on, in a reconciliation. */
import type { LiveTagConfig } from '../../shared/config/change.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { type Layout, shardsOf } from '../../shared/layout.ts';
import { selectLiveTags } from '../../shared/live-tags/rows.ts';
import type { Source } from '../../shared/model/source.ts';
import { HOUR_MS } from '../../shared/time/calendar.ts';
import { oldestEventHour } from '../archive/files.ts';
import { eventsWholeFromMs } from '../archive/gaps.ts';
import type { Standstill } from '../archive/stall-follower.ts';
import { loadTimelines, renamingChanges, type Timeline } from '../past-config.ts';
import { loadStandstills } from '../standstills.ts';
import { startsMsOf, type Version, type Versions } from './versions.ts';

export interface TagFeed {
  serial: number;
  source: Source;
  /** The table of its events, numbered by `seq`. */
  events: string;
  /** Where its oldest file begins. */
  archivedFromMs: number;
  /** By shard, as are the standstills. */
  timelines: readonly Timeline[];
  standstills: readonly Standstill[][];
  /** The changes at which the shards forgot its subjects. */
  renamedBy: readonly number[];
  /** Given a tag's oldest kept version: from when the archive has all the events that it took. Undefined for ever. */
  wholeFromMsFor(oldest: Version<LiveTagConfig>): number | undefined;
}

interface Reader {
  versions: Versions;
  layout: Layout;
  sourceSerial: number;
  timelines: readonly Timeline[];
}

/** It reads no event. */
export async function loadTagFeed(
  db: Queryable,
  reader: Reader,
  { id, serial }: { id: string; serial: number },
): Promise<TagFeed> {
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
  const gapMs = await eventsWholeFromMs(db, serial);
  const tags = await selectLiveTags(db, 'source = $1', [id]);
  return {
    serial,
    source: life[life.length - 1].value.body,
    events,
    archivedFromMs: HOUR_MS * ((await oldestEventHour(db, serial)) ?? Infinity),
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
