import type { Logger } from 'pino';
import { readToEnd } from '../../shared/kafka/follow.ts';
import type { Reader } from '../../shared/kafka/log.ts';
import type { ShardId } from '../../shared/layout.ts';
import { TOMBSTONE_RETENTION_MS, topicsOf } from '../../shared/topics.ts';
import { BOOKMARK_KEY, bookmarkWrite, decodeBookmark, decodeHead, HEAD_KEY } from './checkpoint-format.ts';
import type { LocalCopy, StateWrite } from './local-copy.ts';

/**
 * Brings a local copy up to the end of its changelog, and returns how many records that took.
 * The caller must have fenced earlier owners. It rejects if the copy cannot be trusted.
 */
export async function catchUp(
  copy: LocalCopy,
  from: { reader: Reader; shard: ShardId; signal: AbortSignal; log: Logger },
): Promise<number> {
  const [storedBookmark, storedHead] = await Promise.all([copy.get(BOOKMARK_KEY), copy.get(HEAD_KEY)]);
  const startedAtMs = Date.now();
  const bookmark = storedBookmark && decodeBookmark(storedBookmark);
  const lineage = storedHead && decodeHead(storedHead).lineage;
  if (Boolean(bookmark) !== Boolean(lineage)) throw new Error('it is incomplete');
  if (bookmark && startedAtMs - bookmark.currentAtMs > TOMBSTONE_RETENTION_MS / 2) {
    throw new Error('it is so old that it may have missed deletions');
  }

  // The copy's last record is read again. It is a head, so at least one head is seen if the copy belongs here.
  const offset = bookmark ? bookmark.changelogOffset - 1 : 0;
  let headOffset = -1;
  let recordCount = 0;
  await readToEnd(
    from.reader,
    { ...from, topic: topicsOf(from.shard).changelog, partition: from.shard.index, offset },
    (fetched) => {
      const writes: StateWrite[] = [];
      fetched.forEach((record) => {
        const [key, value] = [String(record.key()), record.value()];
        writes.push([key, value]);
        if (key !== HEAD_KEY || value === null) return;
        if ((lineage ?? decodeHead(value).lineage) !== decodeHead(value).lineage) {
          throw new Error('it belongs to another cluster');
        }
        headOffset = record.offset;
      });
      recordCount += writes.length;
      return writes.length === 0 ? undefined : copy.write([...writes, [BOOKMARK_KEY, UNFINISHED]]);
    },
  );
  if (headOffset >= 0) {
    await copy.write([bookmarkWrite({ changelogOffset: headOffset + 1, currentAtMs: startedAtMs })]);
  } else if (bookmark) {
    throw new Error('the changelog does not continue it');
  }
  return recordCount;
}

/** A copy that is interrupted while it catches up looks too old, and is rebuilt. */
const [, UNFINISHED] = bookmarkWrite({ changelogOffset: 0, currentAtMs: 0 });
