import { z } from 'zod';

const MAX_PAGE_ITEMS = 1000;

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
