import type { Json, JsonObject } from '../../../shared/json.ts';

/** An event's declared fields. They stay text until a filter or a match needs them, which most never do. */
export class EventFields {
  readonly json: string;
  private parsed: JsonObject | undefined = undefined;

  constructor(json: string) {
    this.json = json;
  }

  get object(): JsonObject {
    this.parsed ??= JSON.parse(this.json) as JsonObject;
    return this.parsed;
  }

  /** Null when the field is missing too: scenarios pass over both alike. */
  valueOrNull(name: string): Json {
    return Object.hasOwn(this.object, name) ? this.object[name] : null;
  }
}

export const NO_FIELDS = new EventFields('{}');

const MAX_POOLED = 16_384;
const MAX_POOLED_LENGTH = 512;
const pool = new Map<string, EventFields>();

/** Signalling repeats a few field values endlessly; sharing them makes a stored event one pointer. */
export function fieldsFrom(json: string): EventFields {
  if (json.length > MAX_POOLED_LENGTH) return new EventFields(json);
  let fields = pool.get(json);
  if (fields === undefined) {
    if (pool.size === MAX_POOLED) pool.clear();
    fields = new EventFields(json);
    pool.set(json, fields);
  }
  return fields;
}
