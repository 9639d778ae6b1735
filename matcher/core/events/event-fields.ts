import type { Json, JsonObject } from '../../../shared/json.ts';
import { TextPool } from './text-pool.ts';

export const FIELD_HINTS = 256;
let madeCount = 0;

/** An event's declared fields. They stay text until a filter or a match needs them, which most never do. */
export class EventFields {
  readonly json: string;
  /** Below FIELD_HINTS, and seldom the same for two in use. A small array by it spares most lookups in a map. */
  readonly hint = madeCount++ % FIELD_HINTS;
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

/** Signalling repeats a few field values endlessly; sharing them makes a stored event one number. */
export const FIELD_SETS = new TextPool((json) => new EventFields(json), { entries: 3072, maxBytes: 124 });
