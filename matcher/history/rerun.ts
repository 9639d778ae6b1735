/** The production core over archived events, in one shard. */
import type { Change } from '../../shared/config/change.ts';
import type { Interval } from '../../shared/history/inquiry.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import type { Store } from '../../shared/storage/store.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { PackReader, PackWriter } from '../core/events/pack.ts';
import type { Match } from '../core/match.ts';
import { RuleBook } from '../core/rules/rule-book.ts';
import { Shard } from '../core/shard.ts';
import { ConfigLoader } from '../runtime/config-loader.ts';
import { Geography } from '../runtime/geography.ts';
import { filesToRead } from './archive/files.ts';
import { EVENT_ORDER, type EventRow } from './archive/tables.ts';
import type { HistoryContext } from './context.ts';
import type { Workspace } from './workspace.ts';

const LANE = { topic: 'archive', partition: 0, epoch: 0 };
const MAX_PACK_EVENTS = 1000;

export type SourcedRow = EventRow & { source: number };

/** A late event was applied when it arrived, before those that were still waiting. */
export const APPLIED_ORDER = `coalesce(late_at_ms, time_ms), late_at_ms IS NULL, ${EVENT_ORDER}`;
export const appliedMsOf = (row: EventRow): number => row.late_at_ms ?? row.time_ms;

export function bookOf(changes: readonly Change[]): RuleBook {
  const book = new RuleBook();
  for (const change of changes) book.apply(change);
  return book;
}

/** The sources of the live tags that the book's rules read. */
export function liveSourcesOf(book: RuleBook): number[] {
  const { history, latestNumber } = book;
  return [...book.tagsRead()].flatMap((tag) => {
    const source = history['live-tag'].at(tag, latestNumber)?.body.source;
    return source === undefined ? [] : (history.source.at(source, latestNumber)?.serial ?? []);
  });
}

/** Makes the table `sourced`: the sources' events in the interval that meet `where`, each with its source's serial. */
export async function loadSourced(
  { db }: HistoryContext,
  workspace: Workspace,
  sourceSerials: readonly number[],
  { where, ...interval }: Partial<Interval> & { where: string },
): Promise<void> {
  for (const [index, sourceSerial] of [...new Set(sourceSerials)].entries()) {
    await workspace.loadFiles(
      'events',
      await filesToRead(db, 'events', { sourceSerial, ...interval }),
      where,
    );
    await workspace.run(
      `${index === 0 ? 'CREATE TABLE sourced AS' : 'INSERT INTO sourced'} SELECT ${sourceSerial} AS source, * FROM events`,
    );
  }
  await workspace.run('DROP TABLE events');
}

export class Rerun {
  readonly shard: Shard;
  private readonly loader: ConfigLoader;
  private pack: { source: number; writer: PackWriter } | undefined;
  private offset = 0;

  private constructor(loader: ConfigLoader, shard: Shard) {
    this.loader = loader;
    this.shard = shard;
  }

  static async open(
    book: RuleBook,
    store: Store,
    at: { shard: number; configNumber: number },
    onMatch: (match: Match) => void,
  ): Promise<Rerun> {
    const loader = new ConfigLoader({ book, store, geography: new Geography(book, store) }, at.shard);
    return new Rerun(loader, new Shard(await loader.load(at.configNumber), onMatch));
  }

  /** Rows must come in `APPLIED_ORDER`. */
  add(row: SourcedRow): void {
    const { source, time_ms: timeMs, cell, lon, lat, fields: fieldsJson } = row;
    // Sources keep in step, so that a match finds another's live tags as they stood at its time.
    if (
      this.pack?.source !== source ||
      this.pack.writer.eventCount >= MAX_PACK_EVENTS ||
      row.late_at_ms !== null
    ) {
      this.advanceTo(appliedMsOf(row));
    }
    this.pack ??= { source, writer: new PackWriter({ sourceSerial: source, configNumber: 0 }) };
    const event = {
      subject: toSubjectKey(row.subject),
      timeMs,
      cell,
      lon: lon ?? Number.NaN,
      lat: lat ?? Number.NaN,
      fieldsJson,
    };
    this.pack.writer.add(event, LANE, this.offset++);
  }

  advanceTo(clockMs: number): void {
    const entry = this.pack && decodeEntry(this.pack.writer.seal());
    if (entry?.type === 'pack') this.shard.ingest(new PackReader(entry.body));
    this.pack = undefined;
    for (const { serial } of this.shard.sourceStatuses()) {
      this.shard.advance({ sourceSerial: serial, configNumber: 0, clockMs, stalledAtMs: null });
    }
  }

  async switchTo(configNumber: number, clockMs: number): Promise<void> {
    this.advanceTo(clockMs);
    this.shard.configure(await this.loader.load(configNumber, this.shard.config));
  }
}
