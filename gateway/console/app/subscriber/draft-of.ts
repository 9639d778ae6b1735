import type { Answer } from '../api/client.ts';
import type { Draft } from './estimate.tsx';

/** What its owner wrote, without the state that Weir adds. */
export const draftOf = ({
  id,
  status,
  reason,
  pausedBy,
  counts,
  stopped,
  backfill,
  gaps,
  stalled,
  waitingFor,
  broadcasting,
  delivery,
  ...body
}: Answer<'GET /v1/subscriptions/{id}'>): Draft => body;
