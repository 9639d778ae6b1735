import { type FilterDocument, readField, SCATTERED } from './document.ts';
import type { Expression, Filter } from './filter.ts';
import { holdsInSameElements } from './same-element.ts';
import { fieldPasses } from './value-test.ts';

export { type FieldValue, type FilterDocument, LazyObject } from './document.ts';

/** The plain evaluator. It allocates only for fields within arrays of objects, and for case and CIDR tests. */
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
  for (const part of expression.parts) {
    const outcome = holds(part, document);
    if (outcome !== undecided) return outcome;
  }
  return undecided;
}
