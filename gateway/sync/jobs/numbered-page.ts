import { z } from 'zod';
import { pageQuery } from '../../http/paging.ts';

/** For a list whose cursor is a position. */
export const numberedPageQuery = pageQuery.extend({
  cursor: z
    .string()
    .regex(/^\d{0,15}$/, 'must be the "next" of an earlier page')
    .default('')
    .describe('The `next` of the page before'),
});
