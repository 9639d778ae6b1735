import { z } from 'zod';
import { fenceBody } from '../../../shared/model/fence.ts';
import { id } from '../../../shared/model/primitives.ts';
import { warnings } from '../../http/api.ts';
import type { JsonParts } from '../../http/json-bytes.ts';
import type { Page } from '../../http/paging.ts';
import type { FenceFacts } from './facts.ts';

export const fenceView = z.object({
  id,
  ...fenceBody.shape,
  cellCount: z.int().describe('How many cells of the present table it holds'),
  warnings,
});

export interface ShownFence extends Pick<FenceFacts, 'cellCount' | 'warnings'> {
  id: string;
  /** The JSON of an object that has members. */
  body: Uint8Array;
  refusal: string | null;
}

/** The JSON of a `fenceView`, in parts. The body goes in as it is stored, without its braces. */
export function viewFence({ id, body, refusal, cellCount, warnings }: ShownFence): JsonParts {
  const forbidden = refusal === null ? [] : [`the fence cannot be used, as it ${refusal}`];
  return [
    `{"id":${JSON.stringify(id)},`,
    body.subarray(1, -1),
    `,"cellCount":${cellCount},"warnings":${JSON.stringify([...forbidden, ...warnings])}}`,
  ];
}

export function viewPage({ items, next }: Page<ShownFence>): JsonParts {
  const fences = items.flatMap((fence, index) => [index > 0 ? ',' : '', ...viewFence(fence)]);
  return ['{"items":[', ...fences, `],"next":${JSON.stringify(next)}}`];
}
