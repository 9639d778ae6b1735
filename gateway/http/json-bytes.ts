/** JSON that passes through the event loop as bytes, since parsing or writing megabytes of it would hold the loop. */
import type { FastifyReply, FastifyRequest } from 'fastify';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Its body is neither parsed nor validated. The route hands `bodyBytes` to a thread, which calls `readBody`. */
    readsBodyInThread?: boolean;
  }
}

/** End to end, they are one JSON text. */
export type JsonParts = readonly (Uint8Array | string)[];

/** A request with no body does not get this far, as long as the route's schema needs one. */
export const bodyBytes = ({ body }: FastifyRequest): Buffer => body as Buffer;

export const jsonBytes = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));

/** A handler returns this. The parts must make the answer that the route's schema describes. */
export function answerWithBytes<Answer>(reply: FastifyReply, parts: JsonParts): Answer {
  reply.type('application/json; charset=utf-8');
  return joinBytes(parts) as Answer;
}

export const joinBytes = (parts: JsonParts): Buffer =>
  Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));
