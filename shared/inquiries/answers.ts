/** What the archive answers, in the form that the API shows. */
import { z } from 'zod';

const time = z.iso.datetime();
const values = z.record(z.string(), z.unknown());

const STEPS = [
  'unknown-subject',
  'not-in-force',
  'source-stalled',
  'archive-behind',
  'archive-incomplete',
  'awaiting-clock',
  'no-position',
  'outside-fence',
  'dwell-not-reached',
  'still-inside',
  'condition-not-met',
  'outside-times',
  'filter',
  'scenario-filter',
  'scope',
  'audience',
  'opted-out',
  'cooldown',
  'held',
  'stopped',
  'not-delivered',
  'delivered',
] as const;

const decision = z.object({
  step: z.enum(STEPS),
  message: z.string(),
  path: z.string().optional().describe('The field that was tested'),
  value: z.unknown().optional().describe('What the subject had'),
  wanted: z.unknown().optional().describe('What the subscription asks for'),
  matchId: z.string().optional(),
});
export type Decision = z.infer<typeof decision>;

export const BEYOND_GRANTS: Decision = {
  step: 'not-in-force',
  message: "the subscription, as it was then, is beyond today's grants",
};

/** What an event waits for, given an explanation's `waitingFor`. */
export const clocksText = (waitingFor: readonly string[] = []): string =>
  waitingFor.length === 0
    ? "the source's clock"
    : `the clock of ${waitingFor.map((id) => `"${id}"`).join(' and ')}`;

const unknownTags = z
  .array(z.string())
  .optional()
  .describe('Live tags that are left out, as their values depend on something that the archive lacks');

export const explanation = z.object({
  at: time.nullable().describe('The event time that it is about; null before the first event'),
  waitingFor: z
    .array(z.string())
    .optional()
    .describe('The sources of live tags that hold `at` back, as they do its matches'),
  decision: decision.describe('The step that decided, as things stood then'),
  lastEvent: z
    .object({
      time,
      fields: values,
      cell: z.string().optional(),
      lon: z.number().optional(),
      lat: z.number().optional(),
    })
    .optional()
    .describe('Only an admin sees its position'),
  waitingEventAt: time
    .optional()
    .describe("Of the subject's next event, if the source's clock has yet to pass it"),
  visits: z.array(
    z.object({ fence: z.string(), enteredAt: time, lastSeenAt: time, leftAt: time.optional() }),
  ),
  timers: z.array(
    z.object({ kind: z.enum(['dwell', 'exit', 'absence']), fence: z.string().optional(), dueAt: time }),
  ),
  tags: values.describe('Those that the subscription reads, as of `at`'),
  unknownTags,
  tagVersions: z.array(z.object({ set: z.string(), version: z.int() })).describe('For an admin'),
  firings: z
    .array(
      z.object({
        time,
        fence: z.string().optional(),
        tags: values.describe('As that match saw them'),
        unknownTags,
        decision,
      }),
    )
    .describe('The last times that the scenario fired for the subject, and what became of each'),
  archivedFrom: time.optional().describe('Set if the archive lacks earlier events, which may have mattered'),
});
export type Explanation = z.infer<typeof explanation>;

export const matchCount = z.object({
  hour: time,
  subscriber: z.string(),
  scenario: z.string(),
  subscription: z.string(),
  matches: z.int(),
  subjects: z.int(),
});
export type MatchCount = z.infer<typeof matchCount>;

export const deliveredRecord = z.object({
  id: z.string().describe('A cursor'),
  subscriber: z.string(),
  deliveredAt: time,
  topic: z.string(),
  match: values.describe('As the grants show it now'),
});
export type DeliveredRecord = z.infer<typeof deliveredRecord>;

const count = z.int().nullable().describe('Null if it is under 10, without the grant of plain ids');

export const backtest = z.object({
  from: time,
  to: time,
  matches: count,
  subjects: count,
  suppressed: count,
  hours: z.array(z.object({ hour: time, matches: count })),
  matchesPerDay: z.int().nullable().describe('Null if `matches` is, or if it covers less than 10 minutes'),
  quotaShare: z.number().nullable().describe('Of `matchesPerDay`, at that pace. Null with no such quota'),
  archivedFrom: time
    .optional()
    .describe(
      'Set if the archive lacks earlier events, and that has cut the interval short or may matter within it',
    ),
  uncertain: count
    .optional()
    .describe("How many of `matches` come at a subject's first archived reading, and may not have been news"),
});
export type Backtest = z.infer<typeof backtest>;

export const occupancy = z.object({
  at: time.nullable().describe("The earliest of the sources' clocks; null before any event"),
  subjects: count,
  sources: z
    .array(z.object({ id: z.string(), at: time.nullable() }))
    .describe('Those whose positions count, each as of its own clock'),
});
export type Occupancy = z.infer<typeof occupancy>;

const CAUSES = [
  'late-event',
  'change-in-visit',
  'undelivered',
  'stopped',
  'deleted',
  'version-not-kept',
  'unknown',
] as const;

export const difference = z.object({
  subscriber: z.string(),
  subscription: z.string(),
  kind: z.enum(['missing', 'extra']).describe('Computed and not delivered, or delivered and not computed'),
  subject: z.string(),
  time,
  fence: z.string().optional(),
  cause: z.enum(CAUSES),
});
export type Difference = z.infer<typeof difference>;

const tally = {
  agreed: z.int(),
  missing: z.int(),
  extra: z.int(),
  excused: z
    .int()
    .describe('Differences that do not count: `undelivered`, `stopped`, `deleted` and `version-not-kept`'),
  undecided: z
    .int()
    .optional()
    .describe('Firings that are left out, as they turn on a live tag whose value the archive cannot tell'),
  agreement: z
    .number()
    .nullable()
    .describe('agreed / (agreed + missing + extra). Null if nothing was judged'),
};

export const reconciliation = z.object({
  ...tally,
  subscriptions: z.array(
    z.object({ subscriber: z.string(), id: z.string(), from: time, to: time, ...tally }),
  ),
  skipped: z.array(z.object({ subscriber: z.string(), id: z.string(), reason: z.string() })),
});
export type Reconciliation = z.infer<typeof reconciliation>;
