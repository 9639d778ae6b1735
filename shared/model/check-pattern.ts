import { checkFilter } from '../filter/check-paths.ts';
import { parseFilter } from '../filter/filter.ts';
import type { JsonObject } from '../json.ts';
import { checkMember } from './check-member.ts';
import type { FieldType } from './source.ts';

/** A document's members and their types. A name is one key, even with dots in it. */
export type Shape = ReadonlyMap<string, FieldType | Shape>;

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
