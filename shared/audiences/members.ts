import type { AudienceBody } from './audience.ts';

/** A filter, or else a list: where its shard files are, and how many subjects they hold. */
export type Members =
  { body: AudienceBody; directory: null; listed: null } | { body: null; directory: string; listed: number };
