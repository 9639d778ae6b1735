import { z } from 'zod';
import { audienceBody } from '../audiences/audience.ts';
import { liveTagBody, liveTagName } from '../live-tags/live-tag.ts';
import { fenceBody } from './fence.ts';
import { id } from './primitives.ts';
import { scenarioBody } from './scenario.ts';
import { sourceBody } from './source.ts';
import { subscriptionShape } from './subscription.ts';

/** Everything that `weir replay` needs to know, with the bodies that the API takes. */
export const planBody = z.strictObject({
  sources: z.record(id, sourceBody).default({}),
  liveTags: z.record(liveTagName, liveTagBody).default({}),
  scenarios: z.record(id, scenarioBody).default({}),
  fences: z.record(id, fenceBody).default({}),
  audiences: z.record(id, audienceBody).default({}),
  subscriptions: z.record(id, z.strictObject({ id: id.optional(), ...subscriptionShape })).default({}),
});

export type Plan = z.infer<typeof planBody>;
