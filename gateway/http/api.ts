import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { id, instant } from '../../shared/model/primitives.ts';

/** A Fastify instance on which a route's zod schemas give its validation, its types and its OpenAPI entry. */
export type Api = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** For a body that can hold GeoJSON. */
export const MAX_GEOMETRY_BODY_BYTES = 32 * 2 ** 20;

export const idParams = z.strictObject({ id });

/** In a query, a "+" that was not escaped arrives as a space. */
export const queryInstant = z
  .string()
  .overwrite((text) => text.replace(/ (?=\d\d:\d\d$)/, '+'))
  .pipe(instant);

export const noContent = z.undefined().meta({ type: 'null', description: 'Done' });

export const warnings = z.array(z.string()).describe('What was accepted, but may not be what you meant');

export const jsonSchema = z.record(z.string(), z.unknown()).describe('A JSON Schema');
