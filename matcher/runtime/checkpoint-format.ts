/**
 * A checkpoint is one transaction on the shard's changelog partition: the state and held matches that changed,
 * then the head. The head's version is that of every value beside it.
 *
 * The local copy has the same keys and values, and a bookmark of its own.
 */
import { decodeVersionedJson, encodeVersionedJson } from '../../shared/format-version.ts';
import type { ShardConfig } from '../core/rules/shard-config.ts';
import type { StateWrite } from './local-copy.ts';

const CHANGELOG_VERSION = 2;
const LOCAL_COPY_VERSION = 1;

export const HEAD_KEY = 'head';
export const BOOKMARK_KEY = 'bookmark';

export interface Head {
  /** Drawn at the shard's first checkpoint. It tells a local copy from one of another cluster. */
  lineage: string;
  /** The first entry of the shard's log that the state does not include. */
  logOffset: number;
  configNumber: number;
  /** Set if the state lacks visits because of a later change than that: the next owner must know of it too. */
  foreseenThrough?: number;
  /** The shard has reached the split, and all that is left to do is to bequeath this state to its heirs. */
  isLast?: boolean;
}

export function configOfHead({
  number,
  coverages,
}: ShardConfig): Pick<Head, 'configNumber' | 'foreseenThrough'> {
  const { foreseenThrough } = coverages.outlook;
  return { configNumber: number, ...(foreseenThrough > number && { foreseenThrough }) };
}

export interface Bookmark {
  /** The copy has every changelog record before this. */
  changelogOffset: number;
  /** The copy has missed no tombstone written before this. */
  currentAtMs: number;
}

export function headWrite(head: Head): StateWrite {
  return [HEAD_KEY, Buffer.from(encodeVersionedJson(CHANGELOG_VERSION, head))];
}

export function decodeHead(value: Buffer): Head {
  return decodeVersionedJson('checkpoint', CHANGELOG_VERSION, value.toString());
}

export function bookmarkWrite(bookmark: Bookmark): StateWrite {
  return [BOOKMARK_KEY, Buffer.from(encodeVersionedJson(LOCAL_COPY_VERSION, bookmark))];
}

export function decodeBookmark(value: Buffer): Bookmark {
  return decodeVersionedJson('local copy of a shard', LOCAL_COPY_VERSION, value.toString());
}
