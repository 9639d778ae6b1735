import { z } from 'zod';
import { CRS_NAMES } from '../geo/crs.ts';
import { POSITION_LIFETIME_MS } from './lifetimes.ts';
import { description } from './primitives.ts';

const MAX_SILENCE_SECONDS = POSITION_LIFETIME_MS / 1000;

/** Most cell ids are digits, and many tools export them as numbers. */
const cellId = z.union([z.string().trim().min(1).max(256), z.int().transform(String).pipe(z.string())]);

const areaShape = {
  geometry: z.unknown().meta({ type: 'object', description: 'GeoJSON' }).optional(),
  circle: z
    .strictObject({ lon: z.number(), lat: z.number(), radiusMeters: z.number().positive() })
    .optional(),
  cells: z.array(cellId).min(1).max(1_000_000).optional(),
  crs: z.enum(CRS_NAMES).default('wgs84'),
  bufferMeters: z.number().min(0).max(100_000).default(0),
};

function requireOneForm(
  area: { geometry?: unknown; circle?: unknown; cells?: unknown },
  context: z.RefinementCtx,
): void {
  const given = (['geometry', 'circle', 'cells'] as const).filter((form) => area[form] !== undefined);
  if (given.length === 1) return;
  const message = 'give exactly one of geometry, circle and cells';
  context.addIssue({ code: 'custom', message, path: [given[1] ?? 'geometry'] });
}

export const areaBody = z.strictObject(areaShape).superRefine(requireOneForm);

export const fenceBody = z
  .strictObject({
    description: description.optional(),
    ...areaShape,
    graceSeconds: z.int().min(0).default(120),
    silenceSeconds: z.int().min(1).max(MAX_SILENCE_SECONDS).default(7200),
  })
  .superRefine((fence, context) => {
    requireOneForm(fence, context);
    if (fence.silenceSeconds <= fence.graceSeconds) {
      const message = `must be more than graceSeconds (${fence.graceSeconds})`;
      context.addIssue({ code: 'custom', message, path: ['silenceSeconds'] });
    }
  });

export type Fence = z.infer<typeof fenceBody>;
