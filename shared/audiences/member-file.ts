/** An audience's members in storage: a line with the format's version, then a line of JSON for each subject. */
import { decodeVersionedJson, encodeVersionedJson } from '../format-version.ts';
import { InputError } from '../input-error.ts';
import type { Store } from '../storage/store.ts';

const VERSION = 1;
const NEWLINE = 10;
/** Far more than any line. */
const READ_BYTES = 2 ** 16;

export const memberFile = (basis: string): string => `audience-members/${basis}`;

export async function* encodeMembers(batches: AsyncIterable<string[]>): AsyncIterable<Buffer> {
  yield Buffer.from(`${encodeVersionedJson(VERSION, {})}\n`);
  for await (const subjects of batches) {
    yield Buffer.from(subjects.map((subject) => `${JSON.stringify(subject)}\n`).join(''));
  }
}

/** `offset` is 0, or the `nextOffset` of the page before. */
export async function readMembers(
  store: Store,
  file: string,
  { offset, limit }: { offset: number; limit: number },
): Promise<{ subjects: string[]; nextOffset: number | null }> {
  const size = await store.size(file);
  const read = (from: number): Promise<Buffer> =>
    store.read(file, { offset: from, length: Math.min(READ_BYTES, size - from) });
  const head = await read(0);
  decodeVersionedJson('list of members', VERSION, head.toString('utf8', 0, head.indexOf(NEWLINE)));
  let position = offset || head.indexOf(NEWLINE) + 1;
  if (position > size || (await read(position - 1))[0] !== NEWLINE) {
    throw new InputError('must be the "next" of an earlier page', ['cursor']);
  }

  const subjects: string[] = [];
  while (position < size && subjects.length < limit) {
    const bytes = await read(position);
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0 && subjects.length < limit; ) {
      subjects.push(JSON.parse(bytes.toString('utf8', start, end)));
      start = end + 1;
      end = bytes.indexOf(NEWLINE, start);
    }
    if (start === 0) throw new Error(`the list of members ${file} is damaged: it is cut short`);
    position += start;
  }
  return { subjects, nextOffset: position < size ? position : null };
}
