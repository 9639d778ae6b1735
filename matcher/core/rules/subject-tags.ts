import { LazyObject } from '../../../shared/filter/evaluate.ts';
import type { Json } from '../../../shared/json.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import type { TagColumn, TagRows } from '../../../shared/tags/tag-shard.ts';

export type LiveTagReader = (tag: string, subject: SubjectKey, timeMs: number) => Json | undefined;

interface SetCursor {
  readonly rows: TagRows;
  /** The subject whose row this is. No subject is empty text. */
  subject: SubjectKey;
  row: number;
}

/** The tags of the subject at hand, loaded and live. A set is searched only when one of its tags is read. */
export class SubjectTags extends LazyObject {
  /** For whoever reports them, and sets them back to 0. */
  readonly lookups = { hit: 0, miss: 0 };
  private readonly columns = new Map<string, { cursor: SetCursor; column: TagColumn }>();
  private subject: SubjectKey = 0;
  private timeMs = 0;
  private live: LiveTagReader | undefined = undefined;

  constructor(sets: readonly { rows: TagRows; tags: readonly string[] }[]) {
    super();
    for (const { rows, tags } of sets) {
      const cursor = { rows, subject: '', row: -1 };
      for (const tag of tags) this.columns.set(tag, { cursor, column: rows.column(tag) });
    }
  }

  /** Undefined for a tag whose value may change while these tags are in force, or that is not here at all. */
  loaded(tag: string): { rows: TagRows; column: TagColumn } | undefined {
    const found = this.columns.get(tag);
    return found && { rows: found.cursor.rows, column: found.column };
  }

  hasSameColumnsAs(other: SubjectTags): boolean {
    return (
      other.columns.size === this.columns.size &&
      [...this.columns].every(([tag, { column }]) => other.columns.get(tag)?.column === column)
    );
  }

  select(subject: SubjectKey, timeMs = 0, live?: LiveTagReader): this {
    this.timeMs = timeMs;
    this.live = live;
    this.subject = subject;
    return this;
  }

  override field(tag: string): Json | undefined {
    const found = this.columns.get(tag);
    if (found === undefined) return this.live?.(tag, this.subject, this.timeMs);
    const { cursor } = found;
    if (cursor.subject !== this.subject) {
      cursor.subject = this.subject;
      cursor.row = cursor.rows.rowOf(this.subject);
      if (cursor.row < 0) this.lookups.miss++;
      else this.lookups.hit++;
    }
    return cursor.row < 0 ? undefined : found.column.valueAt(cursor.row);
  }
}
