import type { FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { InputError } from '../../shared/input-error.ts';
import { parseJsonText } from '../../shared/json-text.ts';
import { type FieldError, parseBody } from '../../shared/model/parse-body.ts';
import { checkJsonNumber } from '../../shared/model/written-ids.ts';
import { decodeText } from '../../shared/text.ts';
import type { Api } from './api.ts';
import { invalidRequest, unreadableBody } from './problem.ts';

/** Room for the largest fence, with altitudes. */
const MAX_JSON_VALUES = 2_500_000;
const [COMMA, OPEN_BRACKET, OPEN_BRACE] = Buffer.from(',[{');

/** Returns the parsed value, or throws a 422 that names every bad field. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  return parseBody(schema, value, invalidRequest);
}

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
  try {
    return parseJsonText(decodeText(bytes), checkJsonNumber);
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw unreadableBody('malformed-request', `the body is not JSON: ${(error as Error).message}`);
  }
}

/** For a route that `readsBodyInThread`: what is otherwise done before its handler is called. */
export function readBody<T>(schema: z.ZodType<T>, bytes: Uint8Array): T {
  return validate(schema, parseJson(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)));
}

/** A parameter that is repeated arrives as a list, which its schema would call the wrong type. */
function validateQuery<T>(schema: z.ZodType<T>, query: Record<string, unknown>): T {
  const reworded = (error: FieldError): FieldError =>
    error.path.length === 1 && Array.isArray(query[error.path[0]]) && error.message.includes('expected')
      ? { ...error, message: 'is given more than once' }
      : error;
  return parseBody(schema, query, (errors) => invalidRequest(errors.map(reworded)));
}

export function acceptJson(api: Api): void {
  api.addContentTypeParser(
    ['application/json', 'application/merge-patch+json'],
    { parseAs: 'buffer' },
    async ({ routeOptions }: FastifyRequest, bytes: Buffer) =>
      routeOptions.config.readsBodyInThread && bytes.length > 0 ? bytes : parseJson(bytes),
  );
}

export function validateRequests(api: Api): void {
  // Fastify's own parser refuses keys such as `__proto__`, which are ordinary field names here.
  api.removeAllContentTypeParsers();
  acceptJson(api);
  api.setValidatorCompiler<z.ZodType>(({ schema, method, httpPart }) => (value) => {
    try {
      if (httpPart === 'querystring') return { value: validateQuery(schema, value) };
      // Only a route that reads its body in a thread is given bytes.
      if (Buffer.isBuffer(value)) return { value };
      // A POST with no body takes its defaults. A PUT must not, as they would replace what is there.
      return { value: validate(schema, method === 'POST' ? (value ?? {}) : value) };
    } catch (error) {
      return { error: error as Error };
    }
  });
  // Response schemas type the handlers and fill OpenAPI; parsing each answer again would add nothing.
  api.setSerializerCompiler(() => (answer) => JSON.stringify(answer));
}
