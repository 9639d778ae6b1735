import { InputError } from '../input-error.ts';
import { isJsonObject } from '../json.ts';

export type Getter = (document: object) => unknown;

/** Stands for the value of a key that an object has twice. It spoils an event only if the source reads it. */
export const REPEATED = Symbol('repeated key');

const INDEX = /^(0|[1-9]\d*)$/;

function member(parent: unknown, key: string): unknown {
  if (Array.isArray(parent)) return INDEX.test(key) ? parent[Number(key)] : undefined;
  const value: unknown = isJsonObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
  if (value === REPEATED) throw new InputError(`it has the key "${key}" twice, with different values`);
  return value;
}

/** A name is a key or, failing that, a path through objects and arrays: `user.msisdn`, `cells.0.id`. */
export function getterOf(name: string): Getter {
  const path = name.split('.');
  if (path.length === 1) return (document) => member(document, name);
  return (document) => {
    if (Object.hasOwn(document, name)) return member(document, name);
    let value: unknown = document;
    for (const key of path) value = member(value, key);
    return value;
  };
}

/** A copy of the document without what `getterOf(name)` finds. */
export function without(document: object, name: string): object {
  const remove = (parent: unknown, [key, ...rest]: string[]): object => ({
    ...(parent as object),
    [key]: rest.length === 0 ? undefined : remove(member(parent, key), rest),
  });
  return remove(document, Object.hasOwn(document, name) ? [name] : name.split('.'));
}
