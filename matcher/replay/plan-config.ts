import { checkAudience, checkAudiencesOf, underTags } from '../../shared/audiences/audience.ts';
import { CELL_TABLE_KEY, type Change, ownedKey, type TagSetConfig } from '../../shared/config/change.ts';
import { normalizeArea } from '../../shared/geo/area.ts';
import { InputError } from '../../shared/input-error.ts';
import { checkLiveTag } from '../../shared/live-tags/live-tag.ts';
import { checkMember } from '../../shared/model/check-member.ts';
import { checkScenario } from '../../shared/model/check-scenario.ts';
import { checkSubscription } from '../../shared/model/check-subscription.ts';
import type { Plan } from '../../shared/model/plan.ts';
import { ALL_GRANTS } from '../../shared/model/subscriber.ts';
import { catalogOf } from '../../shared/model/tag-catalog.ts';
import { didYouMean } from '../../shared/near-name.ts';
import { deliveryTopic } from '../../shared/topics.ts';

const PLAN_SUBSCRIBER = 'plan';

export interface PlanTables {
  tagSet?: TagSetConfig;
  cellsFile?: string;
}

type Unnumbered<Item = Change> = Item extends unknown ? Omit<Item, 'number'> : never;

/** A plan as the changes that the API would make of it, for one subscriber who is granted everything. */
export function planChanges(plan: Plan, { tagSet, cellsFile }: PlanTables = {}): Change[] {
  const changes: Change[] = [];
  const add = (change: Unnumbered): number => changes.push({ ...change, number: changes.length + 1 });
  const serial = (): number => changes.length + 1;
  const types = new Map(tagSet?.tags.map(({ name, type }) => [name, type]));
  const sources = new Map(Object.entries(plan.sources));
  const scenarios = new Map(Object.entries(plan.scenarios));
  const subscriber = PLAN_SUBSCRIBER;

  add({ kind: 'subscriber', key: subscriber, value: { secret: subscriber, grants: ALL_GRANTS, quotas: {} } });
  if (cellsFile !== undefined) add({ kind: 'cells', key: CELL_TABLE_KEY, value: { file: cellsFile } });
  if (tagSet !== undefined) add({ kind: 'tag-set', key: 'tags', value: tagSet });
  for (const [key, body] of sources)
    add({ kind: 'source', key, value: { serial: serial(), body, startOffsets: [] } });

  for (const [key, body] of Object.entries(plan.liveTags)) {
    const type = checkMember(['liveTags', key], () => {
      if (types.has(key)) throw new InputError('is also a column of the table of tags');
      return checkLiveTag(body, named(sources, 'source', body.source));
    });
    types.set(key, type);
    add({ kind: 'live-tag', key, value: { serial: serial(), type, body, history: null } });
  }

  const tags = catalogOf(types);

  for (const [id, body] of Object.entries(plan.audiences)) {
    checkMember(['audiences', id], () => checkAudience(body, ALL_GRANTS, tags));
    add({
      kind: 'audience',
      key: ownedKey(subscriber, id),
      value: { serial: serial(), filter: underTags(body.filter) },
    });
  }
  const audiences = new Map(Object.keys(plan.audiences).map((id) => [id, null]));

  for (const [key, body] of scenarios) {
    checkMember(['scenarios', key], () =>
      checkScenario(body, { source: named(sources, 'source', body.source), tags }),
    );
    add({ kind: 'scenario', key, value: { serial: serial(), body } });
  }

  for (const [id, body] of Object.entries(plan.fences)) {
    const area = checkMember(['fences', id], () => normalizeArea(body));
    const { graceSeconds, silenceSeconds } = body;
    const value = { serial: serial(), subscriber, id, area, graceSeconds, silenceSeconds };
    add({ kind: 'fence', key: ownedKey(subscriber, id), value });
  }

  for (const [id, { id: ownId = id, ...body }] of Object.entries(plan.subscriptions)) {
    checkMember(['subscriptions', id], () => {
      if (ownId !== id) throw new InputError('differs from the name that it stands under', ['id']);
      const scenario = named(scenarios, 'scenario', body.scenario);
      const source = named(sources, 'source', scenario.source);
      const hasFence = (fence: string): boolean => Object.hasOwn(plan.fences, fence);
      checkSubscription(body, {
        scenario,
        source,
        grants: ALL_GRANTS,
        tags,
        hasFence,
        fenceIds: Object.keys(plan.fences),
      });
      checkAudiencesOf(body, audiences);
    });
    const topic = deliveryTopic(subscriber, body.channel ?? body.scenario);
    const value = { serial: serial(), subscriber, id, body, topic, activation: serial() };
    add({ kind: 'subscription', key: ownedKey(subscriber, id), value });
  }
  return changes;
}

function named<Item>(items: ReadonlyMap<string, Item>, what: string, id: string): Item {
  const item = items.get(id);
  if (item === undefined)
    throw new InputError(`the plan has no ${what} "${id}"${didYouMean(id, items.keys())}`, [what]);
  return item;
}
