import { z } from 'zod';
import { isJsonObject } from '../../shared/json.ts';

/** The members of a patch for `shape`. Their values are judged only once merged. */
export function patchShape<Key extends string>(
  shape: Record<Key, unknown>,
): Record<Key, z.ZodOptional<z.ZodUnknown>> {
  const members = Object.keys(shape).map((key) => [key, z.unknown().optional()]);
  return Object.fromEntries(members);
}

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
