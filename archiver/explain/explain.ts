import { isInForce, type Rule } from '../../matcher/core/rules/rule.ts';
import {
  BEYOND_GRANTS,
  clocksText,
  type Decision,
  type Explanation,
} from '../../shared/inquiries/answers.ts';
import type { Inquiries } from '../../shared/inquiries/inquiry.ts';
import type { JsonObject } from '../../shared/json.ts';
import { isoOf } from '../../shared/time/calendar.ts';
import { archivedTopicsOf } from '../archive/delivered.ts';
import { matchesWholeFromMs } from '../archive/gaps.ts';
import type { MatchRow } from '../archive/tables.ts';
import { CATCH_UP_TIMEOUT_MS, type InquiryContext } from '../context.ts';
import { FIRST_COPIES, loadMatches } from '../delivered-matches.ts';
import { Workspace } from '../workspace.ts';
import { Disclosure } from './disclosure.ts';
import { lastRuleOf, notInForce } from './in-force.ts';
import { judgeFirings, type Outcome, tagsShown } from './judge-firings.ts';
import { standingOf, visitsIn } from './standing.ts';
import { type Trace, trace } from './trace.ts';

const FIRINGS_SHOWN = 20;

type Params = Inquiries['explanation']['params'];

const only = (values: JsonObject, isWanted: (name: string) => boolean): JsonObject =>
  Object.fromEntries(Object.entries(values).filter(([name]) => isWanted(name)));

const listed = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

function nothingBut(decision: Decision, { clockMs, waitingFor }: Trace): Explanation {
  return {
    at: clockMs === 0 ? null : isoOf(clockMs - 1),
    waitingFor: listed(waitingFor),
    decision,
    visits: [],
    timers: [],
    tags: {},
    tagVersions: [],
    firings: [],
  };
}

/** It must not depend on the subject: one that a subscriber may not know of gets the same. */
function unknownSubject(rule: Rule, traced: Trace, { atMs }: Params): Explanation {
  const message =
    atMs === undefined
      ? 'the archive has no event of this subject on this source'
      : 'the archive has no event of this subject that had been applied by then';
  return nothingBut(
    isInForce(rule, traced.configNumber) ? { step: 'unknown-subject', message } : notInForce(traced),
    traced,
  );
}

function decide(
  rule: Rule,
  traced: Trace,
  outcomes: readonly Outcome[],
): Pick<Explanation, 'decision' | 'timers'> {
  const { lastEvent, waitingEvent } = traced;
  const isRunning = isInForce(rule, traced.configNumber);
  if (traced.hasOptedOut && !rule.isOptOutExempt)
    return { decision: { step: 'opted-out', message: 'the subject has opted out' }, timers: [] };
  if (lastEvent === undefined) {
    const message = `its event of ${isoOf(waitingEvent?.time_ms ?? 0)} waits for ${clocksText(traced.waitingFor)} to pass it`;
    return { decision: isRunning ? { step: 'awaiting-clock', message } : notInForce(traced), timers: [] };
  }
  const standing = standingOf(rule, traced);
  const latest = outcomes.findLast(({ fence }) => (standing.fence ?? fence) === fence);
  const answer = latest && latest.timeMs >= standing.sinceMs ? latest : undefined;
  if (isRunning) return { decision: answer?.decision ?? standing.decision, timers: standing.timers };
  // Nothing is pending, so the last firing is the last word, unless the subject has done the same again since.
  const hasMissedOne = !answer && standing.decision.step === 'not-in-force';
  return {
    decision: (hasMissedOne ? undefined : outcomes.at(-1)?.decision) ?? notInForce(traced),
    timers: [],
  };
}

function describe(rule: Rule, traced: Trace, outcomes: readonly Outcome[]): Explanation {
  const { lastEvent, waitingEvent, tags, unknownTags } = traced;
  const { decision, timers } = decide(rule, traced, outcomes);
  return {
    ...nothingBut(decision, traced),
    lastEvent: lastEvent && {
      time: isoOf(lastEvent.time_ms),
      fields: JSON.parse(lastEvent.fields),
      cell: lastEvent.cell ?? undefined,
      lon: lastEvent.lon ?? undefined,
      lat: lastEvent.lat ?? undefined,
    },
    waitingEventAt: waitingEvent && isoOf(waitingEvent.time_ms),
    visits: visitsIn(rule, traced.state).map(({ fence, enteredAtMs, lastSeenAtMs, leftAtMs }) => ({
      fence,
      enteredAt: isoOf(enteredAtMs),
      lastSeenAt: isoOf(lastSeenAtMs),
      leftAt: leftAtMs === undefined ? undefined : isoOf(leftAtMs),
    })),
    timers,
    tags: tagsShown(rule, tags, unknownTags),
    unknownTags: listed(unknownTags.filter((tag) => rule.tagsRead.includes(tag))),
    firings: outcomes.slice(-FIRINGS_SHOWN).map(({ timeMs, fence, tags, unknownTags, decision }) => ({
      time: isoOf(timeMs),
      fence,
      tags,
      unknownTags: listed(unknownTags),
      decision,
    })),
  };
}

/** `today` is the trace up to the clock: the past is no way round an opt-out or a scope of today. */
function forSubscriber(
  params: Params,
  rule: Rule,
  { traced, today, outcomes }: { traced: Trace; today: Trace; outcomes: readonly Outcome[] },
): Explanation {
  const disclosure = new Disclosure(today);
  if (!disclosure.allowsRule(rule, Math.min(traced.configNumber, rule.until - 1)))
    return nothingBut(BEYOND_GRANTS, traced);
  if (!disclosure.allowsSubject(traced) || !disclosure.allowsSubject(today))
    return unknownSubject(rule, traced, params);

  const cut = (decision: Decision): Decision =>
    decision.step === 'scenario-filter'
      ? { step: decision.step, message: "the scenario's own conditions are not met" }
      : decision;
  const { lastEvent, waitingEventAt, ...whole } = describe(
    rule,
    traced,
    outcomes.filter((outcome) => disclosure.allowsOutcome(outcome)),
  );
  const granted = ({
    tags = {},
    unknownTags = [],
  }: Partial<Pick<Explanation, 'tags' | 'unknownTags'>>): Pick<Explanation, 'tags' | 'unknownTags'> => ({
    tags: only(tags as JsonObject, (tag) => disclosure.allowsTag(tag)),
    unknownTags: listed(unknownTags.filter((tag) => disclosure.allowsTag(tag))),
  });
  const past = {
    decision: cut(whole.decision),
    firings: whole.firings.map((firing) => ({
      ...firing,
      ...granted(firing),
      decision: cut(firing.decision),
    })),
  };
  // A subscription that is not in force is no window on the subject.
  if (!isInForce(rule, traced.configNumber)) return { ...nothingBut(past.decision, traced), ...past };
  const { waitingEvent, tags } = traced;
  return {
    ...whole,
    ...past,
    lastEvent: lastEvent && {
      time: lastEvent.time,
      fields: only(lastEvent.fields as JsonObject, (field) => disclosure.fields.includes(field)),
    },
    waitingEventAt:
      waitingEvent && disclosure.allowsEvent(JSON.parse(waitingEvent.fields), tags)
        ? waitingEventAt
        : undefined,
    ...granted(whole),
  };
}

async function outcomesOf(
  { subscriber, id: subscription, subject, atMs = Infinity }: Params,
  traced: Trace,
  workspace: Workspace,
  context: InquiryContext,
): Promise<Outcome[]> {
  const selection = { subscriber, subscription, scenario: traced.scenario };
  // Not only up to the clock: in a stall, `includePresent` fires with a time that the clock has not reached.
  await loadMatches(context, workspace, {
    ...selection,
    subject,
    sourceSerial: traced.sourceSerial,
    fromMs: 0,
    toMs: atMs + 1,
  });
  const delivered = await workspace.rows<MatchRow>(
    `FROM (${FIRST_COPIES}) ORDER BY time_ms, fence, delivered_at_ms, record_offset`,
  );
  return judgeFirings(traced, delivered, await matchesWholeFromMs(context.db, selection));
}

function fromArchive(params: Params, context: InquiryContext): Promise<Explanation> {
  return Workspace.use(context, async (workspace) => {
    const traced = await trace(context, workspace, params);
    const rule = lastRuleOf(traced);
    const outcomes = rule ? await outcomesOf(params, traced, workspace, context) : [];
    const archivedFrom = traced.wholeFromMs === undefined ? undefined : isoOf(traced.wholeFromMs);
    if (params.isForSubscriber) {
      if (rule === undefined) return { ...nothingBut(notInForce(traced), traced), archivedFrom };
      const today =
        params.atMs === undefined ? traced : await trace(context, workspace, { ...params, atMs: undefined });
      return { ...forSubscriber(params, rule, { traced, today, outcomes }), archivedFrom };
    }

    const directories = [...traced.book.entities['tag-set'].allAt(traced.configNumber).values()].map(
      ({ directory }) => directory,
    );
    const tagVersions = await context.db.query<Explanation['tagVersions'][number]>(
      'SELECT tag_set AS set, version FROM tag_set_versions WHERE directory = ANY($1) ORDER BY 1',
      [directories],
    );
    if (rule === undefined) return { ...nothingBut(notInForce(traced), traced), tagVersions, archivedFrom };
    const isKnown = (traced.lastEvent ?? traced.waitingEvent) !== undefined;
    return {
      ...(isKnown ? describe(rule, traced, outcomes) : unknownSubject(rule, traced, params)),
      tagVersions,
      archivedFrom,
    };
  });
}

export async function explain(params: Params, context: InquiryContext): Promise<Explanation> {
  const topics = await archivedTopicsOf(context.db, params.subscriber);
  const hasCaughtUp = await context.catchUp(topics, CATCH_UP_TIMEOUT_MS.prompt);
  const known = await fromArchive(params, context);
  if (hasCaughtUp) return known;

  // The events may be there while the copy of what was delivered is not.
  const behind = (decision: Decision): Decision => ({
    step: 'archive-behind',
    message: `the archive has not caught up. As far as it reaches, ${decision.message}`,
  });
  const doubted = (decision: Decision): Decision =>
    decision.step === 'not-delivered' ? behind(decision) : decision;
  const reachesAskedTime = known.at !== null && Date.parse(known.at) >= (params.atMs ?? Infinity);
  return {
    ...known,
    decision: reachesAskedTime ? doubted(known.decision) : behind(known.decision),
    firings: known.firings.map((firing) => ({ ...firing, decision: doubted(firing.decision) })),
  };
}
