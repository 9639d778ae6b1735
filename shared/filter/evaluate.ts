import { type FilterDocument, readField, SCATTERED } from './document.ts';
import { fieldPasses } from './field-passes.ts';
import type { Expression, Filter } from './filter.ts';
import { anchorsIn } from './lookup/anchors.ts';
import { Sieve } from './lookup/sieve.ts';
import { holdsInSameElements } from './same-element.ts';

export { type FieldValue, type FilterDocument, LazyObject } from './document.ts';

/** An `$or` of more branches than this is worth a sieve. */
const FEW_BRANCHES = 12;

const branchSieves = new WeakMap<readonly Expression[], Sieve<Expression>>();

/** It allocates only for long lists, for fields within arrays of objects, and for case and CIDR tests. */
export function passes(filter: Filter, document: FilterDocument): boolean {
  for (const pattern of filter.patterns) {
    const outcome = holds(pattern, document);
    if (!(outcome === SCATTERED ? holdsInSameElements(pattern, document) : outcome)) return false;
  }
  return true;
}

/** Judges each field by itself, which is right until one turns out to be scattered. */
function holds(expression: Expression, document: FilterDocument): boolean | typeof SCATTERED {
  if (expression.kind === 'field') {
    const field = readField(document, expression.route);
    return field === SCATTERED ? SCATTERED : fieldPasses(expression.tests, field);
  }
  const undecided = expression.kind === 'all';
  for (const part of undecided ? expression.parts : possibleBranches(expression.parts, document)) {
    const outcome = holds(part, document);
    if (outcome !== undecided) return outcome;
  }
  return undecided;
}

function possibleBranches(branches: readonly Expression[], document: FilterDocument): readonly Expression[] {
  if (branches.length <= FEW_BRANCHES) return branches;
  let sieve = branchSieves.get(branches);
  if (sieve === undefined) {
    sieve = new Sieve(branches, anchorsIn);
    branchSieves.set(branches, sieve);
  }
  // A branch that is filed under many keys must still be judged only once.
  return [...new Set(sieve.candidates(document))];
}
