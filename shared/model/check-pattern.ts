import { itemTypeOf, type TagType } from '../config/change.ts';
import { checkFilter } from '../filter/check-paths.ts';
import { parseFilter } from '../filter/filter.ts';
import type { JsonObject } from '../json.ts';
import { checkMember } from './check-member.ts';
import type { FieldType } from './source.ts';

/** A document's members and their types. A name is one key, even with dots in it. */
export type Shape = ReadonlyMap<string, FieldType | Shape>;

/** A filter tests each value of a list, so to a filter a list has the type of its values. */
export function tagShape(tags: Iterable<[name: string, type: TagType]>): Shape {
  return new Map([...tags].map(([name, type]) => [name, itemTypeOf(type)]));
}

function leavesOf(shape: Shape): [path: string, type: FieldType][] {
  return [...shape].flatMap(([name, member]): [string, FieldType][] =>
    typeof member === 'string'
      ? [[name, member]]
      : leavesOf(member).map(([path, type]) => [`${name}.${path}`, type]),
  );
}

/** Gives the type at a filter's path, whose dotted keys are split, or undefined if `shape` has no such member. */
export function typesIn(shape: Shape): (path: readonly string[]) => FieldType | undefined {
  const types = new Map(leavesOf(shape));
  const isInsideJson = (path: readonly string[]): boolean =>
    path.some((_, depth) => types.get(path.slice(0, depth).join('.')) === 'json');
  return (path) => types.get(path.join('.')) ?? (isInsideJson(path) ? 'json' : undefined);
}

/** Refuses a pattern, the body's member `name`, that reads what `shape` lacks. `{}` is no filter. */
export function checkPattern(name: string, pattern: JsonObject | undefined, shape: Shape): void {
  if (pattern === undefined || Object.keys(pattern).length === 0) return;
  checkMember([name], () => checkFilter(parseFilter(pattern), typesIn(shape)));
}
