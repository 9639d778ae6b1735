import type { z } from 'zod';
import { InputError } from '../../shared/input-error.ts';
import { parseBody } from '../../shared/model/parse-body.ts';
import type { Api } from './api.ts';
import { invalidRequest, unreadableBody } from './problem.ts';

/** Deeper documents could overflow the stack of whatever walks them. */
const MAX_JSON_DEPTH = 100;
/** Room for the largest fence, with altitudes. */
const MAX_JSON_VALUES = 2_500_000;
const [COMMA, OPEN_BRACKET, OPEN_BRACE] = Buffer.from(',[{');

/** Returns the parsed value, or throws a 422 that names every bad field. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  return parseBody(schema, value, invalidRequest);
}

function refuseUnstorable(value: unknown, path: (string | number)[]): void {
  if (typeof value === 'number' && !Number.isFinite(value))
    throw new InputError('is too large a number', path);
  if (typeof value !== 'object' || value === null) return;
  if (path.length >= MAX_JSON_DEPTH) throw new InputError(`is nested over ${MAX_JSON_DEPTH} deep`, path);
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    path.push(key);
    refuseUnstorable(member, path);
    path.pop();
  }
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** An upper bound, before anything is parsed: a parsed value takes up to a hundred times the memory of its text. */
function refuseTooManyValues(bytes: Buffer): void {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] === COMMA || bytes[at] === OPEN_BRACKET || bytes[at] === OPEN_BRACE) count++;
  }
  if (count > MAX_JSON_VALUES) throw new InputError(`the body holds over ${MAX_JSON_VALUES} values`);
}

function parseJson(bytes: Buffer): unknown {
  if (bytes.length === 0) return undefined;
  refuseTooManyValues(bytes);
  let value: unknown;
  try {
    value = JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw unreadableBody('malformed-request', `the body is not JSON: ${(error as Error).message}`);
  }
  refuseUnstorable(value, []);
  return value;
}

export function acceptJson(api: Api): void {
  api.addContentTypeParser(
    ['application/json', 'application/merge-patch+json'],
    { parseAs: 'buffer' },
    async (_request: unknown, bytes: Buffer) => parseJson(bytes),
  );
}

export function validateRequests(api: Api): void {
  // Fastify's own parser refuses keys such as `__proto__`, which are ordinary field names here.
  api.removeAllContentTypeParsers();
  acceptJson(api);
  api.setValidatorCompiler<z.ZodType>(({ schema, method }) => (value) => {
    try {
      // A POST with no body takes its defaults. A PUT must not, as they would replace what is there.
      return { value: validate(schema, method === 'POST' ? (value ?? {}) : value) };
    } catch (error) {
      return { error: error as Error };
    }
  });
  // Response schemas type the handlers and fill OpenAPI; parsing each answer again would add nothing.
  api.setSerializerCompiler(() => (answer) => JSON.stringify(answer));
}
