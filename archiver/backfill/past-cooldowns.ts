/**
 * Which of a backfill's firings its cooldown let through. The core could tell that only from every event since the
 * subscription began. But a delivered match began a cooldown, so the archive's copies say where each subject stood.
 *
 * Where a match may have passed unknown to the archive, so may any that follows within the cooldown, and so on. The
 * doubt ends with a delivered match, or once the subject has not fired for a whole cooldown. A renaming of the
 * subjects ends both the cooldown and the doubt.
 */
import type { Match } from '../../matcher/core/match.ts';
import type { Timeline } from '../past-config.ts';
import type { Past } from './past.ts';
import type { Task } from './task.ts';

interface Evidence {
  isDelivered: boolean;
  /** The time of the subject's last delivered match before it. */
  lastCopyMs: number | null;
  /** It may not have fired at all. */
  isInDoubt: boolean;
}

/** The times of a subject's last match which passed, and of the last which may have, since that renaming. */
interface Last {
  passedMs: number;
  mayHavePassedMs: number;
  renamedAtMs: number;
}

function firstOf({ judgedFromMs, unknownPassesBeforeMs }: Task, renamedAtMs: number): Last {
  const isKnown = renamedAtMs >= Math.min(judgedFromMs, unknownPassesBeforeMs);
  return {
    passedMs: -Infinity,
    mayHavePassedMs: isKnown ? -Infinity : unknownPassesBeforeMs - 1,
    renamedAtMs,
  };
}

export class PastCooldowns {
  readonly #past: Past;
  readonly #timeline: Timeline;
  #subject: string | undefined;
  /** Of that subject, by subscription serial. */
  readonly #last = new Map<number, Last>();

  constructor(past: Past, timeline: Timeline) {
    this.#past = past;
    this.#timeline = timeline;
  }

  /** One subject's firings must come together, and in order. */
  judge(match: Match, task: Task, evidence: Evidence): 'passed' | 'suppressed' | 'doubt' {
    const { subscriptionSerial: serial, subject, timeMs } = match;
    const { isDelivered, lastCopyMs, isInDoubt } = evidence;
    const cooldownMs = this.#past.cooldownMsAt(serial, match.configNumber);
    if (cooldownMs === 0) return isInDoubt ? 'doubt' : 'passed';
    if (subject !== this.#subject) this.#last.clear();
    this.#subject = subject;
    const renamedAtMs =
      task.renamings.findLast(({ number }) => number <= match.configNumber)?.atMs ?? -Infinity;
    const known = this.#last.get(serial);
    const last = known?.renamedAtMs === renamedAtMs ? known : firstOf(task, renamedAtMs);
    this.#last.set(serial, last);
    // A match from before the subscription had a cooldown began none.
    if (
      lastCopyMs !== null &&
      lastCopyMs >= renamedAtMs &&
      this.#past.cooldownMsAt(serial, this.#timeline.configNumberAt(lastCopyMs)) > 0
    )
      last.passedMs = Math.max(last.passedMs, lastCopyMs);

    if (!isDelivered && timeMs - last.passedMs < cooldownMs) return 'suppressed';
    if (!isDelivered && (isInDoubt || timeMs - last.mayHavePassedMs < cooldownMs)) {
      last.mayHavePassedMs = Math.max(last.mayHavePassedMs, timeMs);
      return 'doubt';
    }
    last.passedMs = Math.max(last.passedMs, timeMs);
    return 'passed';
  }
}
