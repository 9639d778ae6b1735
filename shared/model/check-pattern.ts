import { composed } from '../composed-text.ts';
import { checkFilter } from '../filter/check-paths.ts';
import { parseFilter } from '../filter/parse-pattern.ts';
import type { JsonObject } from '../json.ts';
import { didYouMean } from '../near-name.ts';
import { itemTypeOf, type TagType } from '../tags/tag-type.ts';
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
  const types = new Map(leavesOf(shape).map(([path, type]) => [composed(path), type]));
  const typeAt = (path: readonly string[]): FieldType | undefined => types.get(composed(path.join('.')));
  const isInsideJson = (path: readonly string[]): boolean =>
    path.some((_, depth) => typeAt(path.slice(0, depth)) === 'json');
  return (path) => typeAt(path) ?? (isInsideJson(path) ? 'json' : undefined);
}

/** Names a member of `shape` that is spelled nearly as `path` is, or has its name under another parent. */
function hintIn(shape: Shape, path: readonly string[]): string {
  const [root, ...rest] = path;
  const parent = shape.get(root);
  const pathsIn = (within: Shape): string[] => leavesOf(within).map(([each]) => each);
  const near =
    typeof parent === 'object'
      ? didYouMean(rest.join('.'), pathsIn(parent))
      : didYouMean(path.join('.'), pathsIn(shape));
  if (near !== '') return near;
  const name = (typeof parent === 'object' ? rest : path).join('.');
  const elsewhere = pathsIn(shape).find((each) => each.endsWith(`.${name}`));
  return elsewhere === undefined ? '' : `; did you mean ${JSON.stringify(elsewhere)}?`;
}

/** Refuses a pattern, the body's member `name`, that reads what `shape` lacks. `{}` is no filter. */
export function checkPattern(name: string, pattern: JsonObject | undefined, shape: Shape): void {
  if (pattern === undefined || Object.keys(pattern).length === 0) return;
  checkMember([name], () => checkFilter(parseFilter(pattern), typesIn(shape), (path) => hintIn(shape, path)));
}
