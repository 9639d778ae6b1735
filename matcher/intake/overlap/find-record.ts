import { crc32 } from '@node-rs/crc32';
import { type FollowOptions, readToEnd } from '../../../shared/kafka/follow.ts';
import { OffsetOutOfRangeError, type Reader } from '../../../shared/kafka/log.ts';
import type { LastRecord } from '../../../shared/sources/lane-mark.ts';

export const lastRecordOf = (timestampMs: number, value: Buffer): LastRecord => ({
  timestampMs,
  checksum: crc32(value),
});

/** The offset of a record's first copy, if it comes before any that is over `slackMs` newer. */
export async function findRecord(
  reader: Reader,
  from: FollowOptions,
  { timestampMs, checksum }: LastRecord,
  slackMs: number,
): Promise<number | undefined> {
  let found: number | undefined;
  let isPast = false;
  const untilKnown: Reader = {
    async read(...position) {
      const fetched = await reader.read(...position);
      fetched.forEach((record) => {
        isPast ||= record.timestampMs > timestampMs + slackMs;
        if (record.timestampMs === timestampMs && crc32(record.value() ?? '') === checksum)
          found ??= record.offset;
      });
      return { ...fetched, caughtUp: fetched.caughtUp || isPast || found !== undefined };
    },
  };
  await readToEnd(untilKnown, from, () => {}).catch((error: unknown) => {
    // The lane's own first read meets this again, and raises the alarm.
    if (!(error instanceof OffsetOutOfRangeError)) throw error;
  });
  return found;
}
