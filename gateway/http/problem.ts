import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { DatabaseUnavailableError } from '../../shared/database/database.ts';
import { InputError, type InputPath } from '../../shared/input-error.ts';

/** Clients branch on these codes, so none may change. */
const STATUS_OF_CODE = {
  'malformed-request': 400,
  'unsupported-grant-type': 400,
  'invalid-client': 401,
  unauthenticated: 401,
  forbidden: 403,
  suspended: 403,
  'quota-exceeded': 403,
  'not-found': 404,
  conflict: 409,
  'in-use': 409,
  'drops-state': 409,
  'precondition-failed': 412,
  'too-large': 413,
  'unsupported-media-type': 415,
  'invalid-request': 422,
  'rate-limited': 429,
  'internal-error': 500,
  unavailable: 503,
} as const;

export type ProblemCode = keyof typeof STATUS_OF_CODE;

const MAX_FIELD_ERRORS = 100;

export const problemBody = z
  .object({
    type: z.literal('about:blank'),
    title: z.string(),
    status: z.int(),
    code: z.enum(Object.keys(STATUS_OF_CODE)),
    detail: z.string(),
    errors: z.array(z.object({ path: z.string(), message: z.string() })),
    drops: z.array(z.string()).optional().describe('With `drops-state`: what the edit would drop'),
    quota: z.string().optional().describe('With `quota-exceeded`: the name of the quota'),
  })
  .meta({ id: 'Problem', description: 'An RFC 9457 problem' });

interface FieldError {
  path: InputPath;
  message: string;
}

interface ProblemDetails {
  errors?: readonly FieldError[];
  headers?: Record<string, string>;
  /** Further members of the body. */
  members?: Record<string, string | readonly string[]>;
}

/** Thrown anywhere under a route, it becomes the answer. An `InputError` becomes a 422. */
export class Problem extends Error {
  readonly code: ProblemCode;
  readonly details: ProblemDetails;

  constructor(code: ProblemCode, detail: string, details: ProblemDetails = {}) {
    super(detail);
    this.code = code;
    this.details = details;
  }
}

export function notFound(what: string, id: string): Problem {
  return new Problem('not-found', `there is no ${what} "${id}"`);
}

export function unauthenticated(detail: string): Problem {
  return new Problem('unauthenticated', detail, { headers: { 'www-authenticate': 'Bearer' } });
}

export function unavailable(detail: string): Problem {
  return new Problem('unavailable', `${detail}; try again shortly`, { headers: { 'retry-after': '1' } });
}

export function describeFieldError({ path, message }: FieldError): string {
  return path.length === 0 ? message : `${formatPath(path)}: ${message}`;
}

export function invalidRequest(errors: readonly FieldError[]): Problem {
  const first = describeFieldError(errors[0]);
  const detail = errors.length === 1 ? first : `${first} (and ${errors.length - 1} more)`;
  return new Problem('invalid-request', detail, { errors: errors.slice(0, MAX_FIELD_ERRORS) });
}

/** As in `params.fences[0]`. The whole body is the empty path. */
function formatPath(path: InputPath): string {
  return path.map((step, i) => (typeof step === 'number' ? `[${step}]` : i > 0 ? `.${step}` : step)).join('');
}

export function unreadableBody(code: ProblemCode, message: string): Problem {
  return new Problem(code, message, { errors: [{ path: [], message }] });
}

function problemOf(error: Error, request: FastifyRequest): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof InputError) return invalidRequest([error]);
  if (error instanceof DatabaseUnavailableError) return unavailable('PostgreSQL is unavailable');
  const { statusCode = 500 } = error as FastifyError;
  if (statusCode === 413) {
    return unreadableBody(
      'too-large',
      `the body is over the limit of ${request.routeOptions.bodyLimit} bytes`,
    );
  }
  if (statusCode === 415) {
    const given = request.headers['content-type'] ?? 'none';
    const usual = request.routeOptions.config.mediaType ?? 'application/json';
    return unreadableBody('unsupported-media-type', `Content-Type is ${given}, but must be ${usual}`);
  }
  if (statusCode < 500) return new Problem('malformed-request', error.message);
  request.log.error({ err: error }, 'a request failed');
  return new Problem('internal-error', `the gateway failed; its log has the cause under ${request.id}`);
}

export function answerWithProblem(error: Error, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message, details } = problemOf(error, request);
  const status = STATUS_OF_CODE[code];
  const errors = (details.errors ?? []).map(({ path, message }) => ({ path: formatPath(path), message }));
  const body = { type: 'about:blank', title: STATUS_CODES[status], status, code, detail: message, errors };
  reply
    .code(status)
    .headers(details.headers ?? {})
    .type('application/problem+json')
    .send(JSON.stringify({ ...body, ...details.members }));
}
