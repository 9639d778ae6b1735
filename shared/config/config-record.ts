/**
 * The config topic. One fenced relay writes it, in transactions:
 *
 *     key "17"       change 17
 *     key "horizon"  every shard has checkpointed config H or later
 *     key "copy"     a whole copy of the config follows, so all before this record may be trimmed
 *     key "3", null  change 3 was replaced, or was a deletion, at or before the horizon
 *
 * So after compaction it holds every version that a checkpoint can need, and little else.
 */
import { decodeVersionedJson, encodeVersionedJson } from '../format-version.ts';
import type { OutgoingRecord, RecordView } from '../kafka/log.ts';
import type { Change } from './change.ts';

/** Version 1 holds its secrets in clear. */
const VERSION = 2;
const COPY_KEY = 'copy';
const HORIZON_KEY = 'horizon';

export type ConfigRecord =
  | { type: 'change'; change: Change }
  | { type: 'horizon'; number: number }
  | { type: 'forgotten'; number: number }
  | { type: 'copy' };

export function encodeConfigRecord(record: ConfigRecord): OutgoingRecord {
  switch (record.type) {
    case 'change':
      return { key: String(record.change.number), value: encodeVersionedJson(VERSION, record.change) };
    case 'horizon':
      return { key: HORIZON_KEY, value: encodeVersionedJson(VERSION, { number: record.number }) };
    case 'copy':
      return { key: COPY_KEY, value: encodeVersionedJson(VERSION, {}) };
    case 'forgotten':
      return { key: String(record.number), value: null };
  }
}

export function decodeConfigRecord(record: Pick<RecordView, 'key' | 'value'>): ConfigRecord {
  const key = String(record.key());
  const value = record.value();
  if (value === null) return { type: 'forgotten', number: Number(key) };
  const body = decodeVersionedJson<Change>('config record', VERSION, value.toString());
  if (key === COPY_KEY) return { type: 'copy' };
  return key === HORIZON_KEY ? { type: 'horizon', number: body.number } : { type: 'change', change: body };
}
