import { isSameJson } from '../../gateway/http/merge-patch.ts';
import { isJsonObject, type Json, type JsonObject } from '../../shared/json.ts';
import { KAFKA_SECRETS } from '../../shared/model/source-cluster.ts';

const MAX_SHOWN_LENGTH = 100;
/** A source's passwords, for its cluster and its schema registry. */
const SECRET_KEYS = [...KAFKA_SECRETS.map(({ secret }) => secret), 'password'];

type Difference = [key: string, before: Json | undefined, after: Json | undefined];

function differences(current: JsonObject, wanted: JsonObject): Difference[] {
  const [before, after] = [current, wanted].map((side) => new Map(Object.entries(side)));
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((key): Difference => [key, before.get(key), after.get(key)])
    .filter(([, old, fresh]) => !isSameJson(old, fresh));
}

/** The JSON merge patch that turns `current` into `wanted`. */
export function patchBetween(current: JsonObject, wanted: JsonObject): JsonObject {
  return Object.fromEntries(
    differences(current, wanted).map(([key, before, after]) => [
      key,
      isJsonObject(before) && isJsonObject(after) ? patchBetween(before, after) : (after ?? null),
    ]),
  );
}

/** A line for each value that differs, such as `params.seconds: 60 -> 90`. */
export function describeDifferences(current: JsonObject, wanted: JsonObject): string[] {
  return differences(current, wanted).flatMap(([key, before, after]) =>
    isJsonObject(before) && isJsonObject(after)
      ? describeDifferences(before, after).map((line) => `${key}.${line}`)
      : `${key}: ${show(key, before)} -> ${show(key, after)}`,
  );
}

const masked = (key: string, value: Json): Json => (SECRET_KEYS.includes(key) ? '***' : value);

function show(key: string, value: Json | undefined): string {
  if (value === undefined) return '(none)';
  const text = JSON.stringify(masked(key, value), masked);
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}…` : text;
}
