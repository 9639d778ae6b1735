import { unavailable } from '../../http/problem.ts';
import type { Services } from '../services.ts';
import type { StatusBoard } from './status-board.ts';

/** The board, or a 503 while it is still loading: half a board would show active rules as pending. */
export function loadedStatus({ status }: Pick<Services, 'status'>): StatusBoard {
  if (!status.isLoaded) throw unavailable("the shards' status has not been read from Kafka yet");
  return status;
}
