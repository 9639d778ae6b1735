// Matching within arrays of objects. The fields that a pattern finds under one array must all come from the
// same element of it: {"first": ["Anna"], "last": ["Jones"]} is not met by Anna Smith and Peter Jones.
// A test of absence looks at the element that the other fields chose, or at all of them if none did.

import { elementsOf, type FilterDocument, fieldOf, formsOf, isScalar, type Scalar } from './document.ts';
import { fieldPasses, someValuePasses } from './field-passes.ts';
import { alternativesOf, type Condition, type Expression } from './filter.ts';
import { condensed } from './lookup/condense.ts';

/** An object, and the start of a dotted key that has been walked within it so far. */
interface Place {
  readonly object: FilterDocument;
  readonly keyStart: string;
}

/** `found` rests on a value that is there, and so ties the match to an element. `absent` does not. */
type Outcome = 'fails' | 'absent' | 'found';

const alternativesByPattern = new WeakMap<Expression, Condition[][]>();

export function holdsInSameElements(pattern: Expression, document: FilterDocument): boolean {
  const root = [{ object: document, keyStart: '' }];
  const alternatives = alternativesByPattern.get(pattern) ?? alternativesOf(pattern);
  alternativesByPattern.set(pattern, alternatives);
  return alternatives.some((conditions) => judge(conditions, 0, root, true) !== 'fails');
}

/** Judges conditions whose first `depth` keys lead to `places`. Unless `mayChoose`, only absence counts. */
function judge(conditions: Condition[], depth: number, places: Place[], mayChoose: boolean): Outcome {
  let outcome: Outcome = 'absent';
  for (const [key, group] of groupByKey(conditions, depth)) {
    const { scalars, fixed, elements } = descend(places, key);
    const deeper = group.filter(({ path }) => path.length > depth + 1);
    const outcomes = group
      .filter(({ path }) => path.length === depth + 1)
      .map((condition) => judgeLeaf(condition, scalars, mayChoose));
    if (deeper.length > 0) outcomes.push(judgeElements(deeper, depth + 1, fixed, elements, mayChoose));

    if (outcomes.includes('fails')) return 'fails';
    if (outcomes.includes('found')) outcome = 'found';
  }
  return outcome;
}

function judgeLeaf(condition: Condition, scalars: Scalar[], mayChoose: boolean): Outcome {
  const tests = condensed(condition.tests);
  if (mayChoose && tests.some((test) => someValuePasses(test, scalars))) return 'found';
  return tests.some((test) => test.kind === 'none-of' && !fieldPasses(test.excluded, scalars))
    ? 'absent'
    : 'fails';
}

function judgeElements(
  conditions: Condition[],
  depth: number,
  fixed: Place[],
  elements: Place[],
  mayChoose: boolean,
): Outcome {
  if (elements.length === 0) return judge(conditions, depth, fixed, mayChoose);
  if (mayChoose && elements.some((one) => judge(conditions, depth, [...fixed, one], true) === 'found')) {
    return 'found';
  }
  return judge(conditions, depth, [...fixed, ...elements], false);
}

/** What one more key leads to: values, objects that are always in view, and objects to choose among. */
function descend(places: Place[], key: string): { scalars: Scalar[]; fixed: Place[]; elements: Place[] } {
  const scalars: Scalar[] = [];
  const fixed: Place[] = [];
  const elements: Place[] = [];
  for (const { object, keyStart } of places) {
    fixed.push({ object, keyStart: `${keyStart}${key}.` });
    for (const form of formsOf(keyStart + key)) {
      const value = fieldOf(object, form);
      for (const element of elementsOf(value)) {
        if (isScalar(element)) scalars.push(element);
        else (Array.isArray(value) ? elements : fixed).push({ object: element, keyStart: '' });
      }
    }
  }
  return { scalars, fixed, elements };
}

function groupByKey(conditions: Condition[], depth: number): Map<string, Condition[]> {
  const groups = new Map<string, Condition[]>();
  for (const condition of conditions) {
    const group = groups.get(condition.path[depth]);
    if (group) group.push(condition);
    else groups.set(condition.path[depth], [condition]);
  }
  return groups;
}
