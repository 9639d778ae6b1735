/**
 * A round's new events, on their way into DuckDB. No event becomes an object or a text: its numbers go into
 * columns, and what events share, such as a cell, is sent once and joined back when the files are written.
 */
import {
  DOUBLE,
  type DuckDBAppender,
  DuckDBDataChunk,
  type DuckDBDoubleVector,
  type DuckDBIntegerVector,
  INTEGER,
} from '@duckdb/node-api';
import type { Event, Lane } from '../../matcher/core/events/event.ts';
import { type EventFields, FIELD_HINTS } from '../../matcher/core/events/event-fields.ts';
import { numberIn, type SubjectKey, textBeforeNumber } from '../../shared/subject.ts';
import type { Workspace } from '../workspace.ts';
import type { NewRows } from './files.ts';

/** DuckDB takes no more at a time. */
const CHUNK_ROWS = 2048;
/** Values that never recur, such as a bill's fields, must not pile up in the heap. */
const MAX_REMEMBERED = 2 ** 16;

/** What a row and a text take in DuckDB, beside the text's own length. A text is there twice, once for its join. */
const BYTES = { row: 64, text: 48 };

/** None has a NULL, which the library sets with BigInt arithmetic. NaN or 0 stands for it. */
const COLUMNS = {
  origin: INTEGER,
  /** A subject is a text, such as a plus and some zeros or none, and then perhaps a number. */
  subject_start: INTEGER,
  subject_end: DOUBLE,
  time_ms: DOUBLE,
  cell: INTEGER,
  lon: DOUBLE,
  lat: DOUBLE,
  fields: INTEGER,
  record_offset: DOUBLE,
  line: INTEGER,
  late_at_ms: DOUBLE,
};
type Vectors = { [Name in keyof typeof COLUMNS]: DuckDBDoubleVector | DuckDBIntegerVector };

const ORIGIN_COLUMNS =
  'id INTEGER, source BIGINT, shard INTEGER, topic VARCHAR, partition INTEGER, epoch BIGINT';

const ROWS_SQL = `
  SELECT source, shard,
         CASE WHEN subject_start = 0 THEN subject_end::BIGINT::VARCHAR
              ELSE concat(s.text, nullif(subject_end, 0)::BIGINT) END AS subject,
         time_ms::BIGINT AS time_ms, c.text AS cell, nullif(lon, 'nan') AS lon, nullif(lat, 'nan') AS lat, f.text AS fields,
         topic, partition, record_offset::BIGINT AS record_offset, epoch, line,
         nullif(late_at_ms, 'nan')::BIGINT AS late_at_ms
  FROM new_events e
  JOIN new_origins o ON o.id = e.origin
  JOIN new_fields f ON f.id = e.fields
  JOIN new_cells c ON c.id = e.cell
  JOIN new_subjects s ON s.id = e.subject_start`;

/** A table of texts by id, in which 0 stands for none. */
class Texts {
  readonly identity = {};
  byteCount = 0;
  private readonly appender: DuckDBAppender;
  private readonly ids = new Map<string, number>();
  private count = 0;

  private constructor(appender: DuckDBAppender) {
    this.appender = appender;
  }

  static async open(workspace: Workspace, table: string): Promise<Texts> {
    const appender = await workspace.openTable(table, 'id INTEGER, text VARCHAR');
    appender.appendInteger(0);
    appender.appendNull();
    appender.endRow();
    return new Texts(appender);
  }

  indexOf(text: string): number {
    const { ids, appender } = this;
    const known = ids.get(text);
    if (known !== undefined) return known;
    if (ids.size === MAX_REMEMBERED) ids.clear();
    ids.set(text, ++this.count);
    this.byteCount += 2 * (BYTES.text + text.length);
    appender.appendInteger(this.count);
    appender.appendVarchar(text);
    appender.endRow();
    return this.count;
  }

  close(): void {
    this.appender.closeSync();
  }
}

/** Where a shard took an event from, and how. */
export interface Arrival {
  sourceSerial: number;
  /** The subject's in the cluster's first layout. */
  shard: number;
  /** Its rank among the events of its record in that shard. */
  line: number;
  /** The shard's clock, if the event was behind it. */
  lateAtMs: number | null;
}

interface Tables {
  events: DuckDBAppender;
  origins: DuckDBAppender;
  subjects: Texts;
  cells: Texts;
  fields: Texts;
}

export class EventSpool {
  rowCount = 0;
  private readonly tables: Tables;
  private readonly chunk = DuckDBDataChunk.create(Object.values(COLUMNS), CHUNK_ROWS);
  private readonly vectors = Object.fromEntries(
    Object.keys(COLUMNS).map((name, index) => [name, this.chunk.getColumnVector(index)]),
  ) as Vectors;
  private readonly originIds = new Map<string, number>();
  /** By hint: the fields last added, and their id. */
  private readonly recentFields: (EventFields | undefined)[] = new Array(FIELD_HINTS).fill(undefined);
  private readonly recentIds = new Int32Array(FIELD_HINTS);
  private lane: Lane | undefined;
  private originId = 0;
  private jsonLength = 0;

  private constructor(tables: Tables) {
    this.tables = tables;
  }

  static async open(workspace: Workspace): Promise<EventSpool> {
    // The joins must run as written. Any other way is slower, and loses the order of the rows.
    await workspace.run("SET disabled_optimizers = 'join_order,build_side_probe_side,join_filter_pushdown'");
    const columns = Object.entries(COLUMNS).map(([name, type]) => `${name} ${type}`);
    return new EventSpool({
      events: await workspace.openTable('new_events', columns.join()),
      origins: await workspace.openTable('new_origins', ORIGIN_COLUMNS),
      subjects: await Texts.open(workspace, 'new_subjects'),
      cells: await Texts.open(workspace, 'new_cells'),
      fields: await Texts.open(workspace, 'new_fields'),
    });
  }

  get byteCount(): number {
    const { subjects, cells, fields } = this.tables;
    return BYTES.row * this.rowCount + subjects.byteCount + cells.byteCount + fields.byteCount;
  }

  add(event: Event, arrival: Arrival): void {
    const { vectors, tables } = this;
    const { subject, station, fields } = event;
    const row = this.rowCount++ % CHUNK_ROWS;
    // A lane's object lasts for no more than one pack, which has one source and one shard.
    if (event.lane !== this.lane) this.enter(event.lane, arrival);
    vectors.origin.setItem(row, this.originId);
    this.addSubject(row, subject);
    vectors.time_ms.setItem(row, event.timeMs);
    vectors.cell.setItem(row, station === null ? 0 : station.rowIn(tables.cells));
    vectors.lon.setItem(row, event.lon);
    vectors.lat.setItem(row, event.lat);
    vectors.fields.setItem(row, this.idOf(fields));
    vectors.record_offset.setItem(row, event.offset);
    vectors.line.setItem(row, arrival.line);
    vectors.late_at_ms.setItem(row, arrival.lateAtMs ?? Number.NaN);
    this.jsonLength += fields.json.length;
    if (row === CHUNK_ROWS - 1) this.send(CHUNK_ROWS);
  }

  finish(): NewRows {
    const { events, origins, subjects, cells, fields } = this.tables;
    this.send(this.rowCount % CHUNK_ROWS);
    for (const appender of [events, origins]) appender.closeSync();
    for (const texts of [subjects, cells, fields]) texts.close();
    return { query: ROWS_SQL, meanJsonBytes: this.jsonLength / this.rowCount };
  }

  private addSubject(row: number, subject: SubjectKey): void {
    const number = typeof subject === 'number' ? numberIn(subject) : 0;
    const start = typeof subject === 'number' ? textBeforeNumber(subject, number) : subject;
    this.vectors.subject_start.setItem(row, start === '' ? 0 : this.tables.subjects.indexOf(start));
    this.vectors.subject_end.setItem(row, number);
  }

  private idOf(fields: EventFields): number {
    const { hint } = fields;
    if (this.recentFields[hint] !== fields) this.recentIds[hint] = this.tables.fields.indexOf(fields.json);
    this.recentFields[hint] = fields;
    return this.recentIds[hint];
  }

  private enter(lane: Lane, { sourceSerial, shard }: Arrival): void {
    const key = `${sourceSerial}/${shard}/${lane.topic}/${lane.partition}/${lane.epoch}`;
    this.lane = lane;
    this.originId = this.originIds.get(key) ?? this.originIds.size;
    if (this.originId < this.originIds.size) return;
    this.originIds.set(key, this.originId);
    const { origins } = this.tables;
    for (const value of [this.originId, sourceSerial, shard, lane.topic, lane.partition, lane.epoch])
      origins.appendValue(value);
    origins.endRow();
  }

  private send(rowCount: number): void {
    for (const vector of Object.values(this.vectors)) vector.flush();
    this.chunk.rowCount = rowCount;
    this.tables.events.appendDataChunk(this.chunk);
  }
}
