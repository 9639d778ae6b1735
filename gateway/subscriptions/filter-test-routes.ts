import { z } from 'zod';
import { testFilter } from '../../shared/filter/filter-case.ts';
import type { Api } from '../http/api.ts';

// Any value will do for either: saying what is wrong with it is the answer.
const anyJson = z.unknown().refine((value) => value !== undefined, 'is required');

const verdict = z.object({ answer: z.enum(['match', 'no-match', 'invalid']), reason: z.string().optional() });

export function filterTestRoutes(api: Api): void {
  api.post(
    '/v1/filter-tests',
    {
      config: { access: 'any', isReadOnly: true },
      schema: {
        summary: 'Try a filter on a document',
        body: z.strictObject({ filter: anyJson, document: anyJson }),
        response: { 200: verdict },
      },
    },
    async ({ body }) => testFilter(body),
  );
}
