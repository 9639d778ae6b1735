/**
 * What shows whether a feed is sound. Intake and the shards each report what they saw since their last report, and
 * the monitor adds the reports up. They steer alerts only, so a report that is lost or repeated does no harm.
 */

/** Late events that were about equally far behind the clock. */
export interface LateGroup {
  /** Tells the groups apart: each spans a quarter of a doubling. */
  step: number;
  count: number;
  maxBehindMs: number;
}

export interface FeedSigns {
  /** From intake. */
  events: number;
  deadLetters: number;
  deadLetter?: { reason: string; record: string };
  /** A sample of the events: its size, one of its records, and how many had a position and each field. */
  sampled: number;
  sampledRecord?: string;
  positioned: number;
  fieldCounts: [field: string, count: number][];
  /** The events whose subjects were judged, those of each subject that stood out, and how many subjects were seen. */
  judged: number;
  frequent: [subject: string, events: number][];
  distinctSubjects: number;

  /** From the shards. */
  applied: number;
  unknownCells: number;
  unknownCell?: string;
  late: LateGroup[];
}

const MAX_FREQUENT_SUBJECTS = 8;

export const noSigns = (): FeedSigns => ({
  events: 0,
  deadLetters: 0,
  sampled: 0,
  positioned: 0,
  fieldCounts: [],
  judged: 0,
  frequent: [],
  distinctSubjects: 0,
  applied: 0,
  unknownCells: 0,
  late: [],
});

/** Largest first. */
function addCounts(...lists: [string, number][][]): [string, number][] {
  const totals = new Map<string, number>();
  for (const [name, count] of lists.flat()) totals.set(name, (totals.get(name) ?? 0) + count);
  return [...totals].sort((a, b) => b[1] - a[1]);
}

/** Keeps the groups in order of step. */
export function addLate(groups: LateGroup[], behindMs: number, count = 1): void {
  const step = Math.ceil(4 * Math.log2(behindMs));
  const group = groups.find((each) => each.step === step);
  if (group === undefined) {
    groups.push({ step, count, maxBehindMs: behindMs });
    groups.sort((a, b) => a.step - b.step);
  } else {
    group.count += count;
    group.maxBehindMs = Math.max(group.maxBehindMs, behindMs);
  }
}

/** The examples are the later ones. The result is no larger for more reports. */
export function addSigns(earlier: FeedSigns, later: FeedSigns): FeedSigns {
  const late: LateGroup[] = [];
  for (const { maxBehindMs, count } of [...earlier.late, ...later.late]) addLate(late, maxBehindMs, count);
  return {
    events: earlier.events + later.events,
    deadLetters: earlier.deadLetters + later.deadLetters,
    deadLetter: later.deadLetter ?? earlier.deadLetter,
    sampled: earlier.sampled + later.sampled,
    sampledRecord: later.sampledRecord ?? earlier.sampledRecord,
    positioned: earlier.positioned + later.positioned,
    fieldCounts: addCounts(earlier.fieldCounts, later.fieldCounts),
    judged: earlier.judged + later.judged,
    frequent: addCounts(earlier.frequent, later.frequent).slice(0, MAX_FREQUENT_SUBJECTS),
    distinctSubjects: Math.max(earlier.distinctSubjects, later.distinctSubjects),
    applied: earlier.applied + later.applied,
    unknownCells: earlier.unknownCells + later.unknownCells,
    unknownCell: later.unknownCell ?? earlier.unknownCell,
    late,
  };
}
