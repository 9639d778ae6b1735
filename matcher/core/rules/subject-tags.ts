import { LazyObject } from '../../../shared/filter/evaluate.ts';
import type { Json } from '../../../shared/json.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import type { TagColumn, TagRows } from '../../../shared/tags/tag-shard.ts';

const NOT_LOOKED_UP = -2;

interface SetCursor {
  readonly rows: TagRows;
  row: number;
}

/** The tags of the subject at hand, over all tag sets. A set is searched only when one of its tags is read. */
export class SubjectTags extends LazyObject {
  private readonly cursors: SetCursor[] = [];
  private readonly columns = new Map<string, { cursor: SetCursor; column: TagColumn }>();
  private subject: SubjectKey = 0;

  constructor(sets: readonly { rows: TagRows; tags: readonly string[] }[]) {
    super();
    for (const { rows, tags } of sets) {
      const cursor = { rows, row: NOT_LOOKED_UP };
      this.cursors.push(cursor);
      for (const tag of tags) this.columns.set(tag, { cursor, column: rows.column(tag) });
    }
  }

  /** Whether the tag's value for a subject stays the same for as long as these tags are in force. */
  isLoaded(tag: string): boolean {
    return this.columns.has(tag);
  }

  hasSameColumnsAs(other: SubjectTags): boolean {
    return (
      other.columns.size === this.columns.size &&
      [...this.columns].every(([tag, { column }]) => other.columns.get(tag)?.column === column)
    );
  }

  select(subject: SubjectKey): this {
    if (subject !== this.subject) for (const cursor of this.cursors) cursor.row = NOT_LOOKED_UP;
    this.subject = subject;
    return this;
  }

  override field(tag: string): Json | undefined {
    const found = this.columns.get(tag);
    if (found === undefined) return undefined;
    const { cursor } = found;
    if (cursor.row === NOT_LOOKED_UP) cursor.row = cursor.rows.rowOf(this.subject);
    return cursor.row < 0 ? undefined : found.column.valueAt(cursor.row);
  }
}
