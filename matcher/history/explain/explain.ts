import { ownedKey } from '../../../shared/config/change.ts';
import { passes } from '../../../shared/filter/evaluate.ts';
import type { Decision, Explanation } from '../../../shared/history/answers.ts';
import type { Inquiries } from '../../../shared/history/inquiry.ts';
import type { JsonObject } from '../../../shared/json.ts';
import { type Grants, grantedFields, isGranted } from '../../../shared/model/subscriber.ts';
import { tagsReadBy, tagsTestedBy } from '../../../shared/tags/tag-use.ts';
import { isoOf } from '../../../shared/time/calendar.ts';
import { audienceKeysOf } from '../../core/rules/audiences.ts';
import { compilePatterns, type Rule } from '../../core/rules/rule.ts';
import type { RuleBook } from '../../core/rules/rule-book.ts';
import { isFenceStillAllowed } from '../../delivery/policy.ts';
import { completeFromMs } from '../archive/files.ts';
import type { MatchRow } from '../archive/tables.ts';
import type { InquiryContext } from '../context.ts';
import { loadMatches } from '../delivered-matches.ts';
import { Workspace } from '../workspace.ts';
import { judgeFirings, ruleAt } from './judge-firings.ts';
import { standingOf, visitsIn } from './standing.ts';
import { type Firing, type Trace, trace } from './trace.ts';

const CATCH_UP_TIMEOUT_MS = 20_000;
const FIRINGS_SHOWN = 20;
const UNKNOWN: Decision = {
  step: 'unknown-subject',
  message: 'the archive has no event of this subject on this source',
};
const NOT_IN_FORCE: Decision = { step: 'not-in-force', message: 'the subscription was not in force' };

type Params = Inquiries['explanation']['params'];

const only = (values: JsonObject, isWanted: (name: string) => boolean): JsonObject =>
  Object.fromEntries(Object.entries(values).filter(([name]) => isWanted(name)));

function nothingBut(decision: Decision, { clockMs }: Trace): Explanation {
  return {
    at: clockMs === 0 ? null : isoOf(clockMs - 1),
    decision,
    visits: [],
    timers: [],
    tags: {},
    tagVersions: [],
    firings: [],
  };
}

/** `isTold` chooses the firings that the reader may know of. */
function describe(
  rule: Rule,
  traced: Trace,
  delivered: MatchRow[],
  isTold: (decision: Decision, firing: Firing) => boolean,
): Explanation {
  const { lastEvent, tags } = traced;
  const judged = judgeFirings(traced.firings, traced.book, delivered).filter(({ decision, firing }) =>
    isTold(decision, firing),
  );
  const standing = standingOf(rule, traced);
  const latest = judged.at(-1);
  const decision = latest && latest.firing.timeMs >= standing.sinceMs ? latest.decision : standing.decision;
  return {
    ...nothingBut(
      traced.hasOptedOut && !rule.isOptOutExempt
        ? { step: 'opted-out', message: 'the subject has opted out' }
        : decision,
      traced,
    ),
    lastEvent: lastEvent && {
      time: isoOf(lastEvent.time_ms),
      fields: JSON.parse(lastEvent.fields),
      cell: lastEvent.cell ?? undefined,
      lon: lastEvent.lon ?? undefined,
      lat: lastEvent.lat ?? undefined,
    },
    visits: visitsIn(rule, traced).map(({ fence, enteredAtMs, lastSeenAtMs, leftAtMs }) => ({
      fence,
      enteredAt: isoOf(enteredAtMs),
      lastSeenAt: isoOf(lastSeenAtMs),
      leftAt: leftAtMs === undefined ? undefined : isoOf(leftAtMs),
    })),
    timers: standing.timers,
    // A list's hidden tag starts with a space.
    tags: only(tags, (tag) => rule.tagsRead.includes(tag) && !tag.startsWith(' ')),
    firings: judged
      .slice(-FIRINGS_SHOWN)
      .map(({ firing, decision }) => ({ time: isoOf(firing.timeMs), fence: firing.data.fence, decision })),
  };
}

/** Whether the subscription as it then was read only tags and fences that are still allowed. */
function isStillAllowed(book: RuleBook, configNumber: number, grants: Grants): boolean {
  const subscription = ruleAt(book, configNumber)?.subscription;
  if (subscription === undefined) return false;
  const { subscriber, body } = subscription;
  const ofAudiences = audienceKeysOf(subscription).flatMap((key) => {
    const audience = book.history.audience.at(key, configNumber);
    return audience && 'filter' in audience ? tagsTestedBy(audience.filter) : [];
  });
  return (
    isGranted(grants.scenarios, body.scenario) &&
    [...tagsReadBy(body), ...ofAudiences].every((tag) => isGranted(grants.tags, tag)) &&
    (body.params.fences ?? []).every((fence) =>
      isFenceStillAllowed(fence, { subscriber, configNumber }, book),
    )
  );
}

/** By today's grants. A subject that it may not know of looks like one with no events. */
function forSubscriber(
  params: Params,
  rule: Rule | undefined,
  traced: Trace,
  delivered: MatchRow[],
): Explanation {
  const { history, latestNumber } = traced.book;
  const grants = history.subscriber.at(params.subscriber, latestNumber)?.grants;
  const source = history.source.at(rule?.scenario.source ?? '', latestNumber)?.body;
  const isRunning =
    typeof history.subscription.at(ownedKey(params.subscriber, params.id), latestNumber)?.activation ===
    'number';
  // One that is paused may be so because the grants have shrunk.
  if (!rule || !grants || !source || !isRunning || !isStillAllowed(traced.book, traced.configNumber, grants))
    return nothingBut(NOT_IN_FORCE, traced);
  const isInScope = passes(compilePatterns(grants.scope), {
    event: JSON.parse(traced.lastEvent?.fields ?? '{}'),
    tags: traced.tags,
  });
  if (
    !traced.lastEvent ||
    !isInScope ||
    ((traced.hasOptedOut || traced.isOptedOutNow) && !grants.optOutExempt)
  )
    return nothingBut(UNKNOWN, traced);

  const fields = grantedFields(source, grants);
  const mayRead = (path = ''): boolean => {
    const [root, ...rest] = path.split('.');
    if (root === 'tags') return isGranted(grants.tags, rest.join('.'));
    return root !== 'event' || fields.some((field) => `${rest.join('.')}.`.startsWith(`${field}.`));
  };
  const cut = (decision: Decision): Decision => {
    if (decision.step === 'scenario-filter')
      return { step: decision.step, message: "the scenario's own conditions are not met" };
    return mayRead(decision.path)
      ? decision
      : { step: decision.step, message: 'a test of something that is no longer granted failed' };
  };
  const whole = describe(
    rule,
    traced,
    delivered,
    ({ step }, { configNumber }) =>
      step !== 'scope' && step !== 'opted-out' && isStillAllowed(traced.book, configNumber, grants),
  );
  return {
    ...whole,
    decision: cut(whole.decision),
    lastEvent: {
      time: isoOf(traced.lastEvent.time_ms),
      fields: only(JSON.parse(traced.lastEvent.fields), (field) => fields.includes(field)),
    },
    tags: only(traced.tags, (tag) => tag in whole.tags && isGranted(grants.tags, tag)),
    firings: whole.firings.map((firing) => ({ ...firing, decision: cut(firing.decision) })),
  };
}

function fromArchive(params: Params, context: InquiryContext): Promise<Explanation> {
  const { db } = context;
  const { subscriber, id, subject } = params;
  return Workspace.use(context, async (workspace) => {
    let traced = await trace(context, workspace, params);
    if (params.isForSubscriber && params.atMs !== undefined) {
      // The past is no way round an opt-out or a scope of today.
      await workspace.run('DROP TABLE sourced');
      const today = await trace(context, workspace, { ...params, atMs: undefined });
      const { decision } = forSubscriber(params, ruleAt(today.book, today.configNumber), today, []);
      if (decision === NOT_IN_FORCE) return nothingBut(decision, traced);
      if (decision === UNKNOWN) traced = { ...traced, lastEvent: undefined };
    }
    const fromMs = Math.min(traced.clockMs, ...traced.firings.slice(0, 1).map(({ timeMs }) => timeMs));
    await loadMatches(context, workspace, {
      subscriber,
      subscription: id,
      subject,
      fromMs,
      toMs: traced.clockMs + 1,
    });
    const delivered = await workspace.rows<MatchRow>(
      'SELECT DISTINCT ON (id) * FROM matches ORDER BY id, delivered_at_ms',
    );
    const rule = ruleAt(traced.book, traced.configNumber);
    const gapMs = await completeFromMs(db, traced.sourceSerial);
    const archivedFrom = gapMs === undefined ? undefined : isoOf(gapMs);
    if (params.isForSubscriber) return { ...forSubscriber(params, rule, traced, delivered), archivedFrom };

    const directories = [...traced.book.history['tag-set'].allAt(traced.configNumber).values()].map(
      ({ directory }) => directory,
    );
    const tagVersions = await db.query<Explanation['tagVersions'][number]>(
      'SELECT tag_set AS set, version FROM tag_set_versions WHERE directory = ANY($1) ORDER BY 1',
      [directories],
    );
    const known =
      rule && traced.lastEvent
        ? describe(rule, traced, delivered, () => true)
        : nothingBut(rule ? UNKNOWN : NOT_IN_FORCE, traced);
    return { ...known, tagVersions, archivedFrom };
  });
}

export async function explain(params: Params, context: InquiryContext): Promise<Explanation> {
  const topics = await context.db.query<{ topic: string }>(
    'SELECT topic FROM subscriptions WHERE subscriber = $1 AND id = $2',
    [params.subscriber, params.id],
  );
  const hasCaughtUp = await context.catchUp(
    topics.map(({ topic }) => topic),
    CATCH_UP_TIMEOUT_MS,
  );
  const known = await fromArchive(params, context);
  const reachesAskedTime = known.at !== null && Date.parse(known.at) >= (params.atMs ?? Infinity);
  if (hasCaughtUp || reachesAskedTime) return known;
  const message = `the archive has not caught up. As far as it reaches, ${known.decision.message}`;
  return { ...known, decision: { step: 'archive-behind', message } };
}
