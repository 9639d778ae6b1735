import type { Json } from '../json.ts';
import type { SubjectKey } from '../subject.ts';

export interface TagColumn {
  /** Undefined if the subject lacks the tag. Row -1, an absent subject, lacks them all. */
  valueAt(row: number): Json | undefined;
  /** For a reader of many columns at once. Code 0 is a missing tag. */
  readonly codes?: { words: Uint32Array; bits: number; meaning(code: number): Json };
}

/** One shard's part of one version of a tag set. */
export interface TagRows {
  /** -1 if the subject is absent. */
  rowOf(key: SubjectKey): number;
  /** Throws if the column was not loaded. */
  column(name: string): TagColumn;
}
