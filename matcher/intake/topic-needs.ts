/** Which topics of a partitioned source could matter to a match, now or through state that is being kept. */

import { mayPassWith } from '../../shared/filter/check-paths.ts';
import type { JsonObject } from '../../shared/json.ts';
import { KINDS } from '../../shared/model/kinds.ts';
import type { Scenario } from '../../shared/model/scenario.ts';
import type { Source } from '../../shared/model/source.ts';
import { compilePatterns } from '../core/rules/rule.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';

export class TopicNeeds {
  private readonly sourceId: string;
  private readonly partitioning: Source['partitionedBy'];
  /** Config is never edited in place, so each pattern is judged once. */
  private readonly passingTopics = new WeakMap<JsonObject, Set<string>>();

  constructor(sourceId: string, { partitionedBy }: Source) {
    this.sourceId = sourceId;
    this.partitioning = partitionedBy;
  }

  /** As of the newest config. */
  unneeded({ entities, latestNumber }: RuleBook): Set<string> {
    const unneeded = new Set(Object.keys(this.partitioning?.values ?? {}));
    if (unneeded.size === 0) return unneeded;
    const need = (...patterns: (JsonObject | undefined)[]): void => {
      const passing = patterns.flatMap((pattern) => (pattern ? [this.topicsPassing(pattern)] : []));
      for (const topic of unneeded) if (passing.every((topics) => topics.has(topic))) unneeded.delete(topic);
    };
    const whereOf = (scenario: Scenario): JsonObject | undefined =>
      'where' in scenario ? scenario.where : undefined;

    for (const { body } of entities['live-tag'].allAt(latestNumber).values()) {
      if (body.source === this.sourceId) need(body.where);
    }
    const scenarios = entities.scenario.allAt(latestNumber);
    for (const { body } of scenarios.values()) {
      if (body.source === this.sourceId && KINDS[body.kind].readsWhile === 'defined') need(whereOf(body));
    }
    for (const { body, subscriber, activation } of entities.subscription.allAt(latestNumber).values()) {
      const scenario = scenarios.get(body.scenario)?.body;
      if (scenario?.source !== this.sourceId) continue;
      // Filters never change state: an event that fails them still ends a visit or a silence, in a pause too.
      if (KINDS[scenario.kind].readsWhile !== 'running') need(whereOf(scenario));
      else if (activation !== null) {
        const scope = entities.subscriber.at(subscriber, latestNumber)?.grants.scope;
        need(whereOf(scenario), scenario.filter, body.filter, scope);
      }
    }
    return unneeded;
  }

  private topicsPassing(pattern: JsonObject): Set<string> {
    let topics = this.passingTopics.get(pattern);
    if (topics === undefined) {
      const { field = '', values = {} } = this.partitioning ?? {};
      const filter = compilePatterns(pattern);
      topics = new Set(
        Object.keys(values).filter((topic) => mayPassWith(filter, ['event', field], values[topic])),
      );
      this.passingTopics.set(pattern, topics);
    }
    return topics;
  }
}
