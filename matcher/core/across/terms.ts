import { passes } from '../../../shared/filter/evaluate.ts';
import type { Filter } from '../../../shared/filter/filter.ts';
import type { Json, JsonObject } from '../../../shared/json.ts';
import { type Crossing, isCrossed, ownValueOf } from '../crossing.ts';
import { type Match, tagValues } from '../match.ts';
import { compilePatterns, type Rule } from '../rules/rule.ts';

interface TermsBody {
  /** The live tags of other sources. */
  awaited: readonly string[];
  required: readonly JsonObject[];
  excluded: JsonObject | undefined;
  shown: readonly string[];
  ofScope: readonly string[];
  level: number;
  levelTag: string | null;
}

/** What is still to be asked of a match that waits for other sources' tags. */
export interface Question {
  readonly terms: Terms;
  /** The rule's other tags, as they were when it fired. */
  readonly known: JsonObject;
  /** Set if the subject's own value is an awaited tag. */
  readonly crossing: Crossing | undefined;
}

const termsByRule = new WeakMap<Rule, Terms>();

/**
 * As much of a rule as it takes to finish judging a match. A match is judged by the rule under which it fired, and
 * may wait for longer than the rule book keeps that rule, so checkpoints hold the terms themselves.
 */
export class Terms {
  readonly json: string;
  readonly body: TermsBody;
  private readonly required: Filter;
  private readonly excluded: Filter | undefined;
  /** The last that `answerEarly` made, which the next match most likely shares. */
  private narrowed: Terms | undefined = undefined;

  constructor(json: string) {
    this.json = json;
    this.body = JSON.parse(json);
    this.required = compilePatterns(...this.body.required);
    this.excluded = this.body.excluded && compilePatterns(this.body.excluded);
  }

  static of(rule: Rule, awaited: readonly string[]): Terms {
    const { patterns, subscription, scopeTags: ofScope, level, levelTag } = rule;
    const body: TermsBody = { awaited, ...patterns, shown: subscription.body.tags, ofScope, level, levelTag };
    const json = JSON.stringify(body);
    const earlier = termsByRule.get(rule);
    const terms = earlier?.json === json ? earlier : new Terms(json);
    termsByRule.set(rule, terms);
    return terms;
  }

  /** The finished match, or undefined if the awaited tags rule it out. */
  decide(match: Match, question: Question, read: (tag: string) => Json | undefined): Match | undefined {
    const { awaited, shown, level, levelTag } = this.body;
    const { known, crossing } = question;
    const tags = { ...known, ...tagValues(awaited, read) };
    const tagOf = (tag: string): Json | undefined => (Object.hasOwn(tags, tag) ? tags[tag] : undefined);
    if (crossing && !isCrossed(ownValueOf(tagOf(levelTag ?? ''), level), crossing)) return undefined;
    const document = { ...match.data, tags };
    if (!passes(this.required, document) || (this.excluded && passes(this.excluded, document)))
      return undefined;

    return {
      ...this.withScopeValues(match, awaited, tagOf),
      data: { ...match.data, tags: tagValues(shown, tagOf) },
    };
  }

  /** Reads these awaited tags now, and leaves the rest of the question open. */
  answerEarly(
    match: Match,
    question: Question,
    tags: readonly string[],
    read: (tag: string) => Json | undefined,
  ): { match: Match; question: Question } {
    const answered = this.body.awaited.filter((tag) => tags.includes(tag));
    const awaited = this.body.awaited.filter((tag) => !tags.includes(tag));
    if (this.narrowed?.body.awaited.join('\0') !== awaited.join('\0'))
      this.narrowed = new Terms(JSON.stringify({ ...this.body, awaited }));
    const known = { ...question.known, ...tagValues(answered, read) };
    return {
      match: this.withScopeValues(match, answered, read),
      question: { ...question, terms: this.narrowed, known },
    };
  }

  private withScopeValues(
    match: Match,
    tags: readonly string[],
    read: (tag: string) => Json | undefined,
  ): Match {
    const scoped = this.body.ofScope.filter((tag) => tags.includes(tag));
    if (scoped.length === 0) return match;
    return {
      ...match,
      scopeValues: { ...match.scopeValues, ...tagValues(scoped, (tag) => read(tag) ?? null) },
    };
  }
}
