/** The tables of docs/configuration.md, from the schemas that read the variables. */
import { z } from 'zod';
import {
  archiverSettings,
  commonShape,
  gatewayShape,
  matcherSettings,
  tagLoaderSettings,
} from '../../shared/settings.ts';

const ROLES: Record<string, Record<string, z.ZodType>> = {
  Gateway: gatewayShape,
  Matcher: matcherSettings.shape,
  'Tag loader': tagLoaderSettings.shape,
  Archiver: archiverSettings.shape,
};

function rowOf(name: string, schema: z.ZodType): string {
  const unset = schema.safeParse(undefined);
  const fallback = !unset.success ? 'required' : unset.data === undefined ? '' : `\`${unset.data}\``;
  const { enum: choices } = z.toJSONSchema(schema, { io: 'input' });
  const meaning = schema.description ?? choices?.map((choice) => `\`${choice}\``).join(', ');
  if (meaning === undefined) throw new Error(`${name} has no description`);
  return `| \`${name}\` | ${fallback} | ${meaning} |`;
}

function sectionOf(title: string, variables: [string, z.ZodType][]): string {
  const rows = variables.map(([name, schema]) => rowOf(name, schema));
  return [`## ${title}`, '', '| variable | default | meaning |', '| - | - | - |', ...rows].join('\n');
}

export function settingsTables(): string {
  const ofRoles = Object.entries(ROLES).map(([title, shape]) =>
    sectionOf(
      title,
      Object.entries(shape).filter(([name]) => !(name in commonShape)),
    ),
  );
  return [sectionOf('Every role', Object.entries(commonShape)), ...ofRoles].join('\n\n');
}
