import { isSameJson } from '../../gateway/http/merge-patch.ts';
import { isJsonObject, type Json, type JsonObject } from '../../shared/json.ts';

const MAX_SHOWN_LENGTH = 100;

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
      : `${key}: ${show(before)} -> ${show(after)}`,
  );
}

function show(value: Json | undefined): string {
  const text = JSON.stringify(value) ?? '(none)';
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}…` : text;
}
