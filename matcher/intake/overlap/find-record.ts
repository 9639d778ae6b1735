import { crc32 } from '@node-rs/crc32';
import { type FollowOptions, readToEnd } from '../../../shared/kafka/follow.ts';
import { OffsetOutOfRangeError, type Reader, type RecordView } from '../../../shared/kafka/log.ts';
import type { LastRecord } from '../../../shared/sources/lane-mark.ts';

export const lastRecordOf = (timestampMs: number, value: Buffer): LastRecord => ({
  timestampMs,
  checksum: crc32(value),
});

/** Visits records until `goesOn` returns false, or there are no more. */
export async function scan(
  reader: Reader,
  from: FollowOptions,
  goesOn: (record: RecordView) => boolean,
): Promise<void> {
  let isDone = false;
  const untilDone: Reader = {
    async read(...position) {
      const fetched = await reader.read(...position);
      fetched.forEach((record) => {
        isDone ||= !goesOn(record);
      });
      return { ...fetched, caughtUp: fetched.caughtUp || isDone };
    },
  };
  await readToEnd(untilDone, from, () => {}).catch((error: unknown) => {
    // The lane's own first read meets this again, and raises the alarm.
    if (!(error instanceof OffsetOutOfRangeError)) throw error;
  });
}

/** The offset of a record's first copy, if it comes before any that is over `slackMs` newer. */
export async function findRecord(
  reader: Reader,
  from: FollowOptions,
  { timestampMs, checksum }: LastRecord,
  slackMs: number,
): Promise<number | undefined> {
  let found: number | undefined;
  await scan(reader, from, (record) => {
    if (record.timestampMs === timestampMs && crc32(record.value() ?? '') === checksum) found = record.offset;
    return found === undefined && record.timestampMs <= timestampMs + slackMs;
  });
  return found;
}
