import type { CloudEvent } from '../../matcher/core/delivery/cloud-event.ts';

const MAX_LINES_PER_TICK = 2;
const MAX_WAITING = 10;
const LINES_PER_REMINDER = 30;
const SHOWN_SUBJECT_LENGTH = 8;

/** What a match says, beyond who and when. */
function detailsOf({ data }: CloudEvent): string[] {
  const pairs = (object: object): string[] =>
    Object.entries(object).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const { fence, visit, total, event, tags } = data;
  if (fence !== undefined) return pairs({ fence, ...(visit?.reason && { reason: visit.reason }), ...tags });
  return [...pairs(total === undefined ? event : { total }).slice(0, 3), ...pairs(tags)];
}

/** Turns matches into lines, no faster than a person reads. */
export class Ticker {
  private readonly reminder: string;
  private readonly waiting: CloudEvent[] = [];
  private skippedCount = 0;
  private shownCount = 0;

  constructor(reminder: string) {
    this.reminder = reminder;
  }

  add(match: CloudEvent): void {
    if (this.waiting.push(match) <= MAX_WAITING) return;
    this.waiting.shift();
    this.skippedCount++;
  }

  tick(): string[] {
    return this.waiting.splice(0, MAX_LINES_PER_TICK).flatMap((match) => {
      const line = [
        `${match.time.slice(11, 19)}Z`,
        match.data.subscription.padEnd(17),
        match.subject.slice(0, SHOWN_SUBJECT_LENGTH),
        detailsOf(match).join(' '),
      ].join('  ');
      if (++this.shownCount % LINES_PER_REMINDER !== 0) return [line];
      const skipped = this.skippedCount > 0 ? `${this.skippedCount} more matches were not shown. ` : '';
      this.skippedCount = 0;
      return [line, `-- ${skipped}${this.reminder}`];
    });
  }
}
