import { z } from 'zod';
import { isJsonObject, type JsonObject } from '../../shared/json.ts';

export const mergePatchBody = z
  .unknown()
  .refine(isJsonObject, 'must be an object')
  .meta({ type: 'object', description: 'A JSON merge patch (RFC 7396)' }) as z.ZodType<
  JsonObject,
  JsonObject
>;

/** RFC 7396: objects merge, null removes a member, and anything else replaces it. Neither input changes. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch;
  const members = new Map<string, unknown>(isJsonObject(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) members.delete(key);
    else members.set(key, mergePatch(members.get(key), value));
  }
  return Object.fromEntries(members);
}

/** Whether two values would be stored as the same JSON, but for the order of keys. */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b;
  if (Array.isArray(a) || Array.isArray(b)) {
    return (
      Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((x, i) => isSameJson(x, b[i]))
    );
  }
  const [left, right] = [a, b].map(
    (side) => new Map(Object.entries(side).filter(([, v]) => v !== undefined)),
  );
  return left.size === right.size && [...left].every(([key, value]) => isSameJson(value, right.get(key)));
}
