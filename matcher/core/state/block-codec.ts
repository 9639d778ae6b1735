/**
 * Some subjects of one block, as bytes:
 *
 *     part count | (id | version)… | subject…
 *     subject = row in the block | key | newest event's time | its rank | each part, in the order above
 *
 * In a checkpoint of version 1 a block has 256 slots and names no parts, and a row is one byte.
 */
import { checkFormatVersion } from '../../../shared/format-version.ts';
import { BLOCK_SLOTS, BlockReader, type BlockWriter, type SubjectState } from './block.ts';
import type { Steps } from './steps.ts';
import type { Subjects } from './subjects.ts';

const VERSION_1_SLOTS = 256;
/** A step ends after so many subjects, or sooner if they are large. */
const STEP_SUBJECTS = 256;
const STEP_BYTES = 256 * 1024;

type StoredPart = readonly [state: SubjectState, version: number];

/** With `isRenumbered`, the subjects take the block's first rows, whichever slots they have here. */
export function* encodeBlock(
  subjects: Subjects,
  slots: Int32Array,
  out: BlockWriter,
  isRenumbered = false,
): Steps<Buffer> {
  const states = [...subjects.parts.values()];
  out.unsigned(states.length);
  for (const [id, { version }] of subjects.parts) {
    out.text(id);
    out.unsigned(version);
  }
  for (let done = 0; done < slots.length; ) {
    const group = slots.subarray(done, done + STEP_SUBJECTS);
    done += encodeSome(subjects, states, group, out, isRenumbered ? done : undefined);
    yield;
  }
  return out.take();
}

/** Returns how many it wrote. */
function encodeSome(
  subjects: Subjects,
  states: readonly SubjectState[],
  slots: Int32Array,
  out: BlockWriter,
  firstRow: number | undefined,
): number {
  const fullLength = out.length + STEP_BYTES;
  subjects.rows.prefetch(slots, slots.length);
  for (const state of states) state.prefetch?.(slots, slots.length);
  let count = 0;
  for (; count < slots.length && out.length < fullLength; count++) {
    const slot = slots[count];
    out.unsigned(firstRow === undefined ? slot % BLOCK_SLOTS : firstRow + count);
    out.subject(subjects.table.keyAt(slot));
    out.signed(subjects.rows.newestMsOf(slot));
    out.unsigned(subjects.rows.rankOf(slot));
    for (const state of states) state.write(slot, out);
  }
  return count;
}

/** Each subject in it replaces what was read of that subject before. Returns how many it has. */
export function decodeBlock(subjects: Subjects, block: number, bytes: Buffer): number {
  const input = new BlockReader(bytes);
  const parts = Array.from({ length: input.unsigned() }, (): StoredPart => {
    const [id, version] = [input.text(), input.unsigned()];
    const state = subjects.parts.get(id);
    if (state === undefined) throw new Error(`a checkpoint holds the state ${id}, which its config lacks`);
    checkFormatVersion(`checkpoint's state ${id}`, version, state.version);
    return [state, version];
  });
  let count = 0;
  for (; !input.done; count++) decodeSubject(subjects, block * BLOCK_SLOTS + input.unsigned(), parts, input);
  return count;
}

/** It has every part but the reprieves and findings, in the order in which the source lists them. */
export function decodeVersion1Block(subjects: Subjects, block: number, bytes: Buffer): void {
  const parts = [...subjects.parts.values()]
    .filter((state) => state !== subjects.reprieves && state !== subjects.findings)
    .map((state): StoredPart => [state, 1]);
  for (const input = new BlockReader(bytes); !input.done; )
    decodeSubject(subjects, block * VERSION_1_SLOTS + input.byte(), parts, input);
}

function decodeSubject(
  subjects: Subjects,
  slot: number,
  parts: readonly StoredPart[],
  input: BlockReader,
): void {
  const key = input.subject();
  if (subjects.table.has(slot)) subjects.clearParts(slot);
  else subjects.table.restore(key, slot);
  input.newestMs = input.signed();
  subjects.rows.setNewest(slot, input.newestMs, 0, input.unsigned());
  for (const [state, version] of parts) state.read(slot, input, version);
}
