import { z } from 'zod';
import { GAP_REASONS, type GapCause, type Gaps } from '../../../shared/backfills/gaps.ts';
import { endsOf } from '../../../shared/backfills/stretches.ts';
import type { StopCause } from '../../../shared/status/stops.ts';
import { isoOf } from '../../../shared/time/calendar.ts';
import type { Missed } from './missed.ts';

export const STOP_REASONS: Record<StopCause, string> = {
  held: 'it reached the limit of held matches',
  rate: "its subscriber's matches ran far past the quota matchesPerSecond",
  suspended: 'its subscriber is suspended',
  paused: 'it was paused while the matchers were behind',
  deleted: 'it was deleted while the matchers were behind',
};

const keysOf = <Key extends string>(table: Record<Key, string>): Key[] => Object.keys(table) as Key[];

const gapView = z.object({
  from: z.iso.datetime(),
  to: z.iso.datetime(),
  cause: z.enum(keysOf(GAP_REASONS)),
  reason: z.string(),
});

export const missedShape = {
  stopped: z
    .object({ cause: z.enum(keysOf(STOP_REASONS)), reason: z.string(), since: z.iso.datetime() })
    .optional()
    .describe('Set while some shard makes no matches for it. It resumes by itself'),
  backfill: z
    .object({
      from: z.iso.datetime(),
      to: z.iso
        .datetime()
        .optional()
        .describe('Absent while it is stopped, and until a checkpoint has the stop'),
      progress: z.number().describe('The share of subjects for whom it lacks nothing, from 0 to 1'),
      waitsBecause: z.string().optional(),
    })
    .optional()
    .describe('Set until it has had what it missed while it was stopped'),
  gaps: z
    .array(gapView)
    .optional()
    .describe('The stretches of its stops, ends included, of which matches may be missing for good'),
};

export function viewGaps(gaps: readonly Gaps[]): (z.infer<typeof gapView> & { cause: GapCause })[] {
  return gaps
    .flatMap(({ cause, stretches }) => stretches.map(([fromMs, toMs]) => ({ cause, fromMs, toMs })))
    .sort((a, b) => a.fromMs - b.fromMs)
    .map(({ cause, fromMs, toMs }) => ({
      from: isoOf(fromMs),
      to: isoOf(toMs),
      cause,
      reason: GAP_REASONS[cause],
    }));
}

/** `waitsBecause` is what the gateway knows to keep a backfill from its turn. */
export function viewMissed(
  missed: Missed,
  waitsBecause: string | undefined,
): z.infer<z.ZodObject<typeof missedShape>> {
  const { openStops, toCome, gaps } = missed;
  const view: ReturnType<typeof viewMissed> = {};
  if (openStops.length > 0) {
    const [{ cause, fromMs }] = openStops;
    view.stopped = { cause, reason: STOP_REASONS[cause], since: isoOf(fromMs) };
  }
  if (toCome.length > 0) {
    const [fromMs, toMs] = endsOf(missed.stretchesToCome);
    view.backfill = {
      from: isoOf(fromMs),
      to: toMs === Infinity ? undefined : isoOf(toMs),
      progress: Math.floor(1000 * missed.progress) / 1000,
      waitsBecause: waitsBecause ?? missed.obstacle ?? (view.stopped && 'it is stopped'),
    };
  }
  if (gaps.length > 0) view.gaps = viewGaps(gaps);
  return view;
}
