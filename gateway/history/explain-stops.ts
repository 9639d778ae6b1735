import { GAP_REASONS } from '../../shared/backfills/gaps.ts';
import { covers } from '../../shared/backfills/stretches.ts';
import type { Decision, Explanation } from '../../shared/inquiries/answers.ts';
import { shardOf, toSubjectKey } from '../../shared/subject.ts';
import type { Missed } from '../subscriptions/stops/missed.ts';

/** The archive makes a firing of a stop again, finds no copy of it, and cannot know why. */
export function withStops(past: Explanation, missed: Missed, subject: string): Explanation {
  const owed = missed.toCome.filter(
    ({ shard, shardCount }) => shardOf(toSubjectKey(subject), shardCount) === shard,
  );
  /** By the message of the archive's decision, which names the firing's time. */
  const corrected = new Map<string, Decision>();
  for (const { time, decision } of past.firings) {
    if (decision.step !== 'not-delivered' && decision.step !== 'archive-incomplete') continue;
    const isIn = ({ stretches }: (typeof owed | Missed['gaps'])[number]): boolean =>
      covers(stretches, Date.parse(time));
    const gap = missed.gaps.find(isIn);
    // One with a `path` has expired, and so will not come.
    const isToCome = decision.step === 'not-delivered' && decision.path === undefined && owed.some(isIn);
    const outlook = isToCome
      ? 'so it comes with the backfill, unless it is among those held'
      : gap && `and has a gap there: ${GAP_REASONS[gap.cause]}`;
    if (outlook === undefined) continue;
    const message = `${decision.message}. The subscription was stopped then, ${outlook}`;
    corrected.set(decision.message, { step: 'stopped', message });
  }
  const correct = (decision: Decision): Decision => corrected.get(decision.message) ?? decision;
  return {
    ...past,
    decision: correct(past.decision),
    firings: past.firings.map((firing) => ({ ...firing, decision: correct(firing.decision) })),
  };
}
