import { parse } from 'lossless-json';

/** Throws on a repeated key, of which `JSON.parse` would keep only the last, before the gateway could object. */
export function parseJson<Value>(text: string): Value {
  const value = JSON.parse(text);
  parse(text);
  return value;
}
