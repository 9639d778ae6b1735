import { z } from 'zod';
import { isJsonObject } from '../json.ts';
import { compileTimeFormat } from '../sources/time-format.ts';
import { description, distinctList, name, reportInputError, timeZone } from './primitives.ts';

export const fieldType = z.enum(['string', 'number', 'boolean', 'json']);
export type FieldType = z.infer<typeof fieldType>;

const topic = z
  .string()
  .regex(/^[a-zA-Z0-9._-]{1,249}$/, 'must be a Kafka topic name')
  .refine((topic) => !topic.startsWith('weir.'), 'topics that start with "weir." are Weir\'s own');

/** Passed through untouched, since a zod record would drop a field named `__proto__`. */
const fields = z
  .unknown()
  .superRefine((value, context) => {
    if (!isJsonObject(value)) return context.addIssue({ code: 'custom', message: 'must be an object' });
    for (const [field, type] of Object.entries(value)) {
      const error = name.safeParse(field).error ?? fieldType.safeParse(type).error;
      if (error) context.addIssue({ code: 'custom', message: error.issues[0].message, path: [field] });
    }
  })
  .meta({ type: 'object', additionalProperties: { enum: fieldType.options } }) as z.ZodType<
  Record<string, FieldType>,
  Record<string, FieldType>
>;

export const sourceBody = z
  .strictObject({
    description: description.optional(),
    topics: distinctList(topic, 1000).min(1),
    format: z.enum(['json']).default('json'),
    subject: name,
    time: name,
    timeFormat: z.string().min(1).max(64).default('iso'),
    timeZone: timeZone.optional(),
    cell: z.union([name, z.array(name).min(1).max(8)]).optional(),
    lon: name.optional(),
    lat: name.optional(),
    fields: fields.default({}),
    identifying: distinctList(name, 1000).default([]),
    latenessSeconds: z.number().min(0).max(86_400).default(5),
    quietSeconds: z.number().min(0).default(0),
    startFrom: z.enum(['earliest', 'latest']).default('latest'),
    paused: z.boolean().default(false),
  })
  .superRefine((source, context) => {
    const refuse = (message: string, ...path: (string | number)[]): void =>
      context.addIssue({ code: 'custom', message, path });
    if (source.lon !== undefined && source.lat === undefined) refuse('is needed with lon', 'lat');
    if (source.lat !== undefined && source.lon === undefined) refuse('is needed with lat', 'lon');
    if (source.cell !== undefined && source.lon !== undefined) {
      refuse('a position is either cell, or lon and lat', 'cell');
    }
    reportInputError(context, () => compileTimeFormat(source.timeFormat, source.timeZone));
    source.identifying.forEach((field, index) => {
      if (!Object.hasOwn(source.fields ?? {}, field))
        refuse(`"${field}" is not in fields`, 'identifying', index);
    });
  });

export type Source = z.infer<typeof sourceBody>;

export function hasPosition(source: Source): boolean {
  return source.cell !== undefined || source.lon !== undefined;
}
