import { z } from 'zod';
import type { KafkaClient } from '../../../shared/kafka/client.ts';
import type { Erasures } from '../../../shared/privacy/erasures.ts';
import { DeadLetterSieve } from '../../../shared/sources/dead-letter.ts';
import { TOPICS } from '../../../shared/topics.ts';
import { WITHHELD } from '../../access/people/erased.ts';
import type { Page } from '../../http/paging.ts';
import type { StoredSource } from '../sources/queries.ts';
import { bytesView, shownTextOf, viewBytes } from '../sources/record-view.ts';

/** All sources share the topic, so a page may end early among the letters of others. */
const MAX_SEARCH_MS = 2000;

export const deadLetterView = z.object({
  id: z.string().describe('Its offset in the dead-letter topic'),
  at: z.iso.datetime(),
  reason: z.string(),
  topic: z.string(),
  partition: z.int(),
  offset: z.int(),
  parts: z.array(z.int()).optional().describe("Which of the value's lines or items, from 0; by default all"),
  ...bytesView.shape,
});
type DeadLetterView = z.infer<typeof deadLetterView>;

/** A source's letters from `fromOffset` on that have not been sent again, oldest first. */
export async function readPage(
  kafka: KafkaClient,
  erasures: Erasures,
  { serial, body, resentBeforeOffset }: StoredSource,
  fromOffset: number,
  limit: number,
): Promise<Page<DeadLetterView>> {
  const { earliestOffset, endOffset } = await kafka.admin.partitionOffsets(TOPICS.deadLetters, 0);
  const deadlineMs = Date.now() + MAX_SEARCH_MS;
  const sieve = new DeadLetterSieve(serial);
  const items: DeadLetterView[] = [];
  let next: string | undefined;
  const reader = kafka.openReader({ maxWaitMs: 10 });
  try {
    let cursor = Math.max(fromOffset, earliestOffset, resentBeforeOffset);
    while (next === undefined && cursor < endOffset) {
      const fetched = await reader.read(TOPICS.deadLetters, 0, cursor);
      fetched.forEach((record) => {
        const letter = next === undefined ? sieve.take(record) : undefined;
        if (letter === undefined) return;
        const { reason, topic, partition, offset, parts, value } = letter;
        const [id, at] = [String(record.offset), new Date(record.timestampMs).toISOString()];
        if (items.length === limit) {
          next = id;
          return;
        }
        // A letter whose record has no timestamp counts as older than every erasure.
        const isWithheld = erasures.areNamedIn(`${reason}\n${shownTextOf(value, body)}`, letter.timestampMs);
        const shown = isWithheld ? { reason: WITHHELD, size: value.length } : { reason, ...viewBytes(value) };
        items.push({ id, at, topic, partition, offset, parts: parts?.slice(), ...shown });
      });
      cursor = fetched.nextOffset;
      if (Date.now() > deadlineMs && cursor < endOffset) next ??= String(cursor);
    }
  } finally {
    await reader.close();
  }
  return { items, next: next ?? null };
}
