import type { AdminPause } from '../../shared/config/safeguard.ts';
import type { SourceProgress } from '../sync/status/status-board.ts';
import type { SubscriptionRow } from './queries.ts';

export const CLOCK_REACHED_END = "its source's clock has reached endsAt";

export interface Standing {
  status: 'pending' | 'active' | 'paused' | 'ended';
  reason?: string;
  pausedBy?: string;
}

type Row = Pick<SubscriptionRow, 'body' | 'state' | 'reason' | 'activationChange' | 'endsInFuture'>;
type Progress = Pick<SourceProgress, 'clockMs' | 'stalled'>;

export const describeAdminPause = ({ admin, note }: AdminPause): string =>
  `the admin "${admin}" paused it${note ? ` (${note})` : ''}, and only an admin can resume it`;

/** `endsAt` is in event time, so that a subscription can be run over last year's events. */
export function endReason(row: Row, { clockMs, stalled }: Progress, nowMs: number): string | undefined {
  if (row.state === 'ended') return CLOCK_REACHED_END;
  if (row.body.endsAt === undefined) return undefined;
  const endsAtMs = Date.parse(row.body.endsAt);
  if (clockMs !== null && clockMs >= endsAtMs) return CLOCK_REACHED_END;
  // Shown as ended but left in force: the feed may yet bring a backlog from before the end.
  if (row.endsInFuture && nowMs >= endsAtMs && stalled) return 'endsAt has passed, and its source is stalled';
  return undefined;
}

/** `configNumber` is the newest change that every shard has. `ended` promises that all its matches have been made. */
export function standingOf(
  row: Row & Pick<SubscriptionRow, 'adminPause'> & { hasWaitingMatches: boolean },
  source: Progress,
  configNumber: number,
  nowMs: number,
): Standing {
  const ended = !row.hasWaitingMatches && endReason(row, source, nowMs);
  const { adminPause } = row;
  if (ended) return { status: 'ended', reason: ended, pausedBy: adminPause?.admin };
  if (adminPause)
    return { status: 'paused', reason: describeAdminPause(adminPause), pausedBy: adminPause.admin };
  if (row.state === 'paused') return { status: 'paused', reason: row.reason ?? undefined };
  return { status: configNumber >= row.activationChange ? 'active' : 'pending' };
}
