import { isVisitKind } from '../../../shared/model/scenario.ts';
import { isInForce, type Rule } from '../rules/rule.ts';
import type { RuleBook } from '../rules/rule-book.ts';
import type { ShardConfig } from '../rules/shard-config.ts';

/** A subscription of the source `reader` reads a live tag of the source `awaited`, which is another. */
export interface Tie {
  readonly reader: string;
  readonly awaited: string;
  readonly tag: string;
}

export function tiesAt(book: RuleBook, configNumber: number): Tie[] {
  return tiesOf(book, configNumber, (rule) => isInForce(rule, configNumber));
}

/** Also those of replaced rules, which a shard that is behind may still be running. */
export function tiesSinceHorizon(book: RuleBook): Tie[] {
  return tiesOf(book, book.latestNumber, () => true);
}

/**
 * About how many waiting matches one event of the source can make: one for each rule in force that reads another
 * source's live tag. An event meets few fences, so of the visits' rules only the fullest fence's count.
 */
export function waitingMatchesPerEvent(book: RuleBook, configNumber: number, sourceId: string): number {
  const rules = tiesAt(book, configNumber)
    .filter(({ reader }) => reader === sourceId)
    .flatMap(({ tag }) => [...(book.readersOf(tag).get(sourceId) ?? [])]);
  const countByFence = new Map<string, number>();
  let [ofFullestFence, ofOtherKinds] = [0, 0];
  for (const { scenario, places } of new Set(rules.filter((rule) => isInForce(rule, configNumber)))) {
    if (!isVisitKind(scenario.kind)) ofOtherKinds++;
    for (const fence of isVisitKind(scenario.kind) ? places : []) {
      const count = (countByFence.get(fence) ?? 0) + 1;
      countByFence.set(fence, count);
      ofFullestFence = Math.max(ofFullestFence, count);
    }
  }
  return ofFullestFence + ofOtherKinds;
}

function tiesOf(book: RuleBook, configNumber: number, counts: (rule: Rule) => boolean): Tie[] {
  const ties: Tie[] = [];
  for (const [tag, { body }] of book.entities['live-tag'].allAt(configNumber)) {
    for (const [reader, rules] of book.readersOf(tag)) {
      if (reader === body.source) continue;
      for (const rule of rules) {
        if (!counts(rule)) continue;
        ties.push({ reader, awaited: body.source, tag });
        break;
      }
    }
  }
  return ties;
}

/** How much longer than its own source's lateness a rule's matches may have to wait for another's. */
export function extraLatenessMs(
  { scenario, tagsRead }: Rule,
  { book, number }: Pick<ShardConfig, 'book' | 'number'>,
): number {
  const { source, 'live-tag': liveTags } = book.entities;
  const latenessMsOf = (id = scenario.source): number =>
    Math.round((source.at(id, number)?.body.latenessSeconds ?? 0) * 1000);
  return Math.max(
    0,
    ...tagsRead.map((tag) => latenessMsOf(liveTags.at(tag, number)?.body.source) - latenessMsOf()),
  );
}
