/**
 * Tells from the order of a file's events which hour they mean, where clocks show an hour twice:
 *
 *     01:50  02:20  02:40  02:10  02:30  03:05
 *            └─ first ──┘  └─ second ─┘
 *
 * Of all ways to read a run of such times, it takes the one that goes least far from each event to the next.
 * A step back counts for much more than a step forward, unless it is within the source's lateness.
 */
import type { DecodedEvent } from '../../shared/sources/event.ts';
import { HOUR_MS } from '../../shared/time/calendar.ts';

/** So a step back of over 3 minutes is taken for the change of clocks, if nothing else shows where that is. */
const WEIGHT_OF_STEP_BACK = 20;

/** An event with two readings, or with one if it only borders on those. */
interface Step {
  event: DecodedEvent;
  readingsMs: number[];
}

/** The quick decoder fills one object again and again. */
function stepOf({ subject, timeMs, repeatMs, cell, lon, lat, fieldsJson }: DecodedEvent): Step {
  const readingsMs = repeatMs === undefined ? [timeMs] : [timeMs, repeatMs];
  return { event: { subject, timeMs, cell, lon, lat, fieldsJson }, readingsMs };
}

/** Cuts the steps wherever `belongTogether` is false of two neighbours. */
function stretchesOf(steps: Step[], belongTogether: (a: Step, b: Step) => boolean): Step[][] {
  const stretches: Step[][] = [];
  steps.forEach((step, index) => {
    if (index === 0 || !belongTogether(steps[index - 1], step)) stretches.push([]);
    stretches[stretches.length - 1].push(step);
  });
  return stretches;
}

/** Sets each event's time, by the Viterbi algorithm. Of two equal ways, the earlier reading wins. */
function chooseReadings(steps: Step[], latenessMs: number): void {
  const costOf = (stepMs: number): number =>
    stepMs >= -latenessMs ? Math.abs(stepMs) : -stepMs * WEIGHT_OF_STEP_BACK;
  const leastAt = (costs: number[]): number => costs.indexOf(Math.min(...costs));
  let costs = steps[0].readingsMs.map(() => 0);
  const cameFrom: number[][] = [[]];
  for (let index = 1; index < steps.length; index++) {
    const before = steps[index - 1].readingsMs;
    const ways = steps[index].readingsMs.map((toMs) =>
      before.map((fromMs, reading) => costs[reading] + costOf(toMs - fromMs)),
    );
    cameFrom.push(ways.map(leastAt));
    costs = ways.map((each) => Math.min(...each));
  }
  for (let index = steps.length - 1, reading = leastAt(costs); index >= 0; index--) {
    steps[index].event.timeMs = steps[index].readingsMs[reading];
    reading = cameFrom[index][reading];
  }
}

const isHeld = ({ readingsMs }: Step): boolean => readingsMs.length > 1;

/** Sets each event's time, and says whether they then come in order. */
function putInOrder(steps: Step[], latenessMs: number): boolean {
  const isOneRun = (a: Step, b: Step): boolean =>
    (isHeld(a) || isHeld(b)) && Math.abs(a.readingsMs[0] - b.readingsMs[0]) < 2 * HOUR_MS;
  const settle = (run: Step[]): boolean => {
    chooseReadings(run, latenessMs);
    return run.every(({ event }, at) => at === 0 || event.timeMs >= run[at - 1].event.timeMs - latenessMs);
  };
  const outcomes = stretchesOf(steps, isOneRun).flatMap((run) => {
    if (settle(run)) return true;
    // A file that is sorted by subject goes through the hour once for each.
    const bySubject = stretchesOf(run, (a, b) => a.event.subject === b.event.subject);
    return bySubject.length <= run.length / 2 ? bySubject.map(settle) : false;
  });
  return !outcomes.includes(false);
}

/** Holds a file's events in the repeated hour until its end. A replay holds all its events in memory anyway. */
export class RepeatedHours {
  private readonly steps: Step[] = [];
  private previousSubject: DecodedEvent['subject'] = '';
  private previousMs = Number.NaN;
  private isPreviousHeld = false;
  /** Steps forward less steps back, among times with one reading. Below zero, the file may have its newest first. */
  private direction = 0;

  /** True if the event was held. Every event of the file passes through here, in order. */
  holds(event: DecodedEvent): boolean {
    const { subject, timeMs } = event;
    const isRepeated = event.repeatMs !== undefined;
    if (isRepeated && !this.isPreviousHeld && !Number.isNaN(this.previousMs)) {
      const { previousSubject, previousMs } = this;
      this.steps.push(stepOf({ ...stepOf(event).event, subject: previousSubject, timeMs: previousMs }));
    }
    if (isRepeated || this.isPreviousHeld) this.steps.push(stepOf(event));
    else this.direction += Math.sign(timeMs - this.previousMs) || 0;
    this.previousSubject = subject;
    this.previousMs = timeMs;
    this.isPreviousHeld = isRepeated;
    return isRepeated;
  }

  /** The held events with their times, and whether those put the file in order, as a sign that they are right. */
  settle(latenessMs: number): { events: DecodedEvent[]; isInOrder: boolean } {
    const isInOrder =
      putInOrder(this.steps, latenessMs) ||
      (this.direction < 0 && putInOrder([...this.steps].reverse(), latenessMs));
    return { events: this.steps.filter(isHeld).map(({ event }) => event), isInOrder };
  }
}
