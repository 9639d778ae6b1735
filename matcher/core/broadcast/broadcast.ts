import type { Fired } from '../emitter.ts';
import { Firing, PHASE } from '../firing.ts';
import type { Announcement } from '../kinds/tracker.ts';
import type { Match } from '../match.ts';
import type { Finding } from './findings.ts';

export interface NumberedAnnouncement extends Omit<Announcement, 'rule'> {
  /** It rises with each announcement of the source. */
  readonly id: number;
}

/**
 * One subscription's announcements of one instant, on their way out. It is plain data, which checkpoints hold. Two
 * cursors run over the subjects' slots:
 *
 *     0 ──── sent ────▶ sentBelow ──── judged, in `Findings` ────▶ judgedBelow ──── judged only if marked ────▶ end
 */
export interface Broadcast {
  /** What all its matches have in common. */
  readonly template: Match;
  readonly activation: number;
  /** Null for once for each subject, since JSON has no infinity. */
  readonly cooldownMs: number | null;
  /** In order of id. A cooldown judges them together. */
  readonly announcements: NumberedAnnouncement[];
  /** The other sources' live tags that its rule reads. */
  readonly foreignTags: readonly string[];
  /** While it waits for another source, or behind matches that do: its place in the waiting room. */
  waiting: { readonly turnMs: number; readonly batch: number } | null;
  sentBelow: number;
  judgedBelow: number;
  /** The announcements through this id have been judged for every subject. */
  judgedThroughId: number;
}

export const lastIdOf = ({ announcements }: Broadcast): number => announcements[announcements.length - 1].id;

/** Then it needs nothing more of its rule, its fences or any tag. */
export const isJudged = (broadcast: Broadcast): boolean => broadcast.judgedThroughId >= lastIdOf(broadcast);

/**
 * Those of `open` whose matches of a subject must go before one of this topic and subscription, oldest first.
 * A subscription that waits keeps its order only among its own matches, which the waiting room sees to.
 */
export function lineBefore(
  { topic, subscriptionSerial }: Pick<Match, 'topic' | 'subscriptionSerial'>,
  open: readonly Broadcast[],
): Broadcast[] {
  const [topics, serials] = [new Set([topic]), new Set([subscriptionSerial])];
  const line: Broadcast[] = [];
  for (const broadcast of open.toReversed()) {
    const { template, waiting } = broadcast;
    if (waiting !== null || !(topics.has(template.topic) || serials.has(template.subscriptionSerial)))
      continue;
    topics.add(template.topic);
    serials.add(template.subscriptionSerial);
    line.push(broadcast);
  }
  return line.reverse();
}

/** Those of `open` that have no other in line before them. */
export function firstInLine(open: readonly Broadcast[]): Broadcast[] {
  const [topics, serials] = [new Set<string>(), new Set<number>()];
  return open.filter(({ template: { topic, subscriptionSerial }, waiting }) => {
    if (waiting !== null) return false;
    const isFirst = !topics.has(topic) && !serials.has(subscriptionSerial);
    topics.add(topic);
    serials.add(subscriptionSerial);
    return isFirst;
  });
}

const firing = new Firing();

/** Makes the match that a finding stands for. */
export function candidateOf(
  { template, cooldownMs }: Broadcast,
  { fenceId, origin, isOfFound }: NumberedAnnouncement,
  finding: Finding,
  slot: number,
  subject: string,
): Fired {
  firing.fields = finding.fields;
  firing.fence = fenceId ?? undefined;
  firing.enteredAtMs = finding.enteredAtMs;
  firing.lastSeenAtMs = finding.lastSeenAtMs;
  firing.alreadyInside = finding.origin < 0;
  if (fenceId === null) firing.origin = origin;
  else firing.origin = isOfFound ? finding.origin : `${finding.origin}/${origin}`;
  const data = firing.dataWith(template.data.subscription, finding.tags);
  const match: Match = { ...template, subject, cause: firing.cause(), data };
  if (finding.scopeValues !== undefined) match.scopeValues = finding.scopeValues;
  const phase = isOfFound ? PHASE.event : PHASE.present;
  return { match, cooldownMs: cooldownMs ?? Infinity, question: undefined, slot, phase, suppressed: false };
}
