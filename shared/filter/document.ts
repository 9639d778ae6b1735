import { composed } from '../composed-text.ts';
import type { Json } from '../json.ts';

export type Scalar = null | boolean | number | string;
export type FieldValue = Json | FilterDocument | undefined;

/** An object whose fields are fetched only when a filter asks. It is asked for names that it lacks, too. */
export abstract class LazyObject {
  abstract field(name: string): FieldValue;
}

export type FilterDocument = { readonly [key: string]: FieldValue } | LazyObject;

/**
 * The ways to spell a path in a document, whose keys may hold dots. For a.b.c:
 *
 *   "a" ──rest──▶ "b" ──rest──▶ "c"
 *    │other        │other
 *    │            "b.c"
 *   "a.b" ─rest─▶ "c"
 *    │other
 *   "a.b.c"
 *
 * A key with accents has another way for each of its Unicode forms.
 */
export interface Route {
  readonly key: string;
  readonly rest: Route | null;
  readonly other: Route | null;
  /** What `readFieldOnce` last found here, and in which probe. */
  probe: number;
  reading: Reading;
}

/** A field that has no single place: it lies within an array of objects, or is spelled in two ways. */
export const SCATTERED = Symbol('scattered');

export type Reading = Scalar | Json[] | undefined | typeof SCATTERED;

const MAX_SHARED_ROUTES = 2048;
const sharedRoutes = new Map<string, Route>();

/** Rules on one field share its route, which then stays in the processor's cache. */
export function routeTo(path: readonly string[]): Route {
  const name = path.join('.');
  const shared = sharedRoutes.get(name);
  if (shared) return shared;

  let route: Route | null = null;
  for (let length = path.length; length > 0; length--) {
    const rest = length < path.length ? routeTo(path.slice(length)) : null;
    for (const key of formsOf(path.slice(0, length).join('.')))
      route = { key: internalized(key), rest, other: route, probe: 0, reading: undefined };
  }
  if (!route) throw new Error('A path has at least one key');
  if (sharedRoutes.size >= MAX_SHARED_ROUTES) sharedRoutes.clear();
  sharedRoutes.set(name, route);
  return route;
}

const IS_ASCII = /^[ -~]*$/;

/** A key as it was written, composed and decomposed, each once. */
export function formsOf(key: string): Iterable<string> {
  return IS_ASCII.test(key) ? [key] : new Set([key, key.normalize('NFC'), key.normalize('NFD')]);
}

/** Text is compared in composed form, into which a filter's own is put when it is parsed. */
export function comparable(value: Scalar): Scalar {
  return typeof value === 'string' ? composed(value) : value;
}

/** V8 compares strings that have been property keys by address. */
export function internalized(text: string): string {
  return Object.keys({ [text]: true })[0];
}

export function fieldOf(object: FilterDocument, key: string): FieldValue {
  if (object instanceof LazyObject) return object.field(key);
  // All that a JSON object inherits is functions and `__proto__`, and this is cheaper than Object.hasOwn.
  const value: unknown = object[key];
  return typeof value === 'function' || value === Object.prototype ? undefined : (value as FieldValue);
}

/**
 * The scalar or list at a route, without allocating. An object there is no leaf, and reads as missing.
 * A scalar comes back comparable, and a list as it is.
 */
export function readField(object: FilterDocument, route: Route): Reading {
  let found: Scalar | Json[] | undefined;
  for (let way: Route | null = route; way !== null; way = way.other) {
    const value = fieldOf(object, way.key);
    if (value === undefined) continue;

    let leaf: Reading;
    if (typeof value !== 'object' || value === null) leaf = way.rest === null ? comparable(value) : undefined;
    else if (Array.isArray(value)) leaf = way.rest === null ? value : SCATTERED;
    else if (way.rest !== null) leaf = readField(value, way.rest);

    if (leaf === undefined) continue;
    if (leaf === SCATTERED || found !== undefined) return SCATTERED;
    found = leaf;
  }
  return found;
}

let probes = 0;

/** A number for one pass over one document, during which the document must not change. */
export function beginProbe(): number {
  return ++probes;
}

/** However many rules of a probe test a field, it is fetched once. */
export function readFieldOnce(document: FilterDocument, route: Route, probe: number): Reading {
  if (route.probe !== probe) {
    route.reading = readField(document, route);
    route.probe = probe;
  }
  return route.reading;
}

/** Every scalar at a route, however it is spelled and whatever arrays lie on the way. */
export function scalarsAt(object: FilterDocument, route: Route): Scalar[] {
  const scalars: Scalar[] = [];
  for (let way: Route | null = route; way !== null; way = way.other) {
    for (const value of elementsOf(fieldOf(object, way.key))) {
      if (isScalar(value)) {
        if (way.rest === null) scalars.push(value);
      } else if (way.rest !== null) {
        for (const scalar of scalarsAt(value, way.rest)) scalars.push(scalar);
      }
    }
  }
  return scalars;
}

/** A value with its arrays flattened, in no particular order. No depth of nesting overflows the stack. */
export function elementsOf(value: FieldValue): (Scalar | FilterDocument)[] {
  const elements: (Scalar | FilterDocument)[] = [];
  const pending = [value];
  while (pending.length > 0) {
    const next = pending.pop();
    if (Array.isArray(next)) for (const element of next) pending.push(element);
    else if (next !== undefined) elements.push(next);
  }
  return elements;
}

export function isScalar(value: unknown): value is Scalar {
  const type = typeof value;
  return type === 'string' || type === 'number' || type === 'boolean' || value === null;
}
