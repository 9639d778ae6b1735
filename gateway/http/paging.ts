import { z } from 'zod';
import type { Queryable } from '../../shared/database/database.ts';

const MAX_PAGE_ITEMS = 1000;

/** By table: a page ends early once its bodies take this many bytes, and SQL for the size of one. */
const PAGE_SIZES = {
  // Fences pass through unparsed, and are too large to be measured as text.
  fences: [4 * 2 ** 20, 'pg_column_size(body)'],
  subscriptions: [2 ** 20, 'octet_length(body::text)'],
  audiences: [2 ** 19, 'coalesce(octet_length(body::text), 0)'],
} as const;

/** A cursor is the last id of the page before, so items that come and go never shift the others. */
export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_ITEMS).default(100),
  cursor: z
    .string()
    .regex(/^[\w.-]{0,1024}$/, 'must be the "next" of an earlier page')
    .default('')
    .describe('The `next` of the page before'),
});
export type PageQuery = z.infer<typeof pageQuery>;

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageOf<Item extends z.ZodType>(
  item: Item,
): z.ZodType<Page<z.output<Item>>, Page<z.input<Item>>> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** `rows` come from `WHERE id > cursor ORDER BY id LIMIT limit + 1`: the spare row shows that more follow. */
export function toPage<Row extends { id: string }, Item>(
  rows: readonly Row[],
  { limit }: PageQuery,
  view: (row: Row) => Item,
): Page<Item> {
  return {
    items: rows.slice(0, limit).map((row) => view(row)),
    next: rows.length > limit ? rows[limit - 1].id : null,
  };
}

/** The query, with a lower limit if the owner's next items are large. Other requests wait while a page is written. */
export async function limitedBySize(
  db: Queryable,
  table: keyof typeof PAGE_SIZES,
  owner: string,
  { cursor, limit }: PageQuery,
): Promise<PageQuery> {
  const [maxBytes, size] = PAGE_SIZES[table];
  const [firstLeftOut] = await db.query<{ place: number }>(
    `SELECT place FROM (
       SELECT row_number() OVER by_id - 1 AS place, sum(bytes) OVER by_id - bytes AS bytes_before
       FROM (SELECT id, ${size} AS bytes FROM ${table} WHERE subscriber = $1 AND id > $2 ORDER BY id LIMIT $3) AS next
       WINDOW by_id AS (ORDER BY id)
     ) AS placed WHERE bytes_before >= $4 ORDER BY place LIMIT 1`,
    [owner, cursor, limit, maxBytes],
  );
  return { cursor, limit: firstLeftOut?.place ?? limit };
}
