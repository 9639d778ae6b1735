import { z } from 'zod';
import { Problem } from '../../http/problem.ts';
import type { Dependents } from './dependents.ts';

export const editQuery = z.strictObject({
  force: z
    .enum(['true', 'false'])
    .default('false')
    .describe('Lets the edit drop state that would lose its meaning. State that can be kept is kept'),
});

export interface EditOptions {
  mayDropState: boolean;
  dependents: Dependents;
}

export const editOptionsOf = ({ force }: z.infer<typeof editQuery>, dependents: Dependents): EditOptions => ({
  mayDropState: force === 'true',
  dependents,
});

/** `drops` are in words, as from `state-drops.ts`. */
export function refuseUnlessForced(drops: readonly string[], { mayDropState }: EditOptions): void {
  if (drops.length === 0 || mayDropState) return;
  throw new Problem(
    'drops-state',
    `this edit would drop ${drops.join('; ')}. To go ahead, send it again with ?force=true`,
    { members: { drops } },
  );
}
