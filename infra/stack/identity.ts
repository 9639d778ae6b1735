import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { checkFormatVersion } from '../../shared/format-version.ts';
import { InputError } from '../../shared/input-error.ts';
import { writePrivateJson } from './files.ts';
import { choosePorts, isFree } from './ports.ts';
import { StackError } from './stack-error.ts';

/** Version 1 has no sealing key. */
const VERSION = 2;
const DEFAULT_SHARDS = 8;
const DEFAULT_GATEWAY_PORT = 8080;

const portName = z.enum(['gateway', 'kafka', 'kafkaController', 'postgres', 'redis']);
const secretName = z.enum([
  'kafka',
  'kafkaController',
  'kafkaOperator',
  'postgres',
  'redis',
  'token',
  'admin',
  'sealing',
]);

const identitySchema = z.object({
  version: z.literal(VERSION),
  shards: z.number(),
  ports: z.record(portName, z.number()),
  /** By process. */
  metricsPorts: z.record(z.string(), z.number()),
  secrets: z.record(secretName, z.string()),
});

/** What a stack keeps from one start to the next, beside its servers' data. */
export type Identity = z.infer<typeof identitySchema>;

export interface IdentityRequest {
  shards?: number;
  port?: number;
  /** The processes that need a port for their metrics. */
  processNames?: readonly string[];
}

export function readIdentity(path: string): Identity {
  try {
    const stored = JSON.parse(readFileSync(path, 'utf8'));
    checkFormatVersion('file', stored.version, VERSION);
    if (stored.version > 1) return identitySchema.parse(stored);
    const secrets = { ...stored.secrets, sealing: generateSecrets().sealing };
    return identitySchema.parse({ ...stored, version: VERSION, secrets });
  } catch (error) {
    const reason = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message;
    throw new StackError(`Cannot use ${path}: ${reason}`);
  }
}

/** Creates the directory's identity, or reuses it, moving only the ports that were taken meanwhile. */
export async function settleIdentity(directory: string, request: IdentityRequest = {}): Promise<Identity> {
  const path = join(directory, 'identity.json');
  const stored = existsSync(path) ? readIdentity(path) : undefined;
  if (!stored) refuseForeignData(directory);
  const shards = request.shards ?? stored?.shards ?? DEFAULT_SHARDS;
  if (stored && stored.shards !== shards) {
    throw new InputError(
      `${directory} was set up with ${stored.shards} shards. Leave out --shards, and grow with "weir reshard" once it runs; or use another --dir.`,
    );
  }
  if (request.port !== undefined && !(await isFree(request.port))) {
    throw new InputError(`Cannot listen on port ${request.port}. Choose another --port, or leave it out.`);
  }
  const gateway = request.port ?? stored?.ports.gateway ?? DEFAULT_GATEWAY_PORT;
  const metricsNames = (request.processNames ?? []).map((name) => [name, `${name} metrics`]);
  const chosen = await choosePorts([...portName.options, ...metricsNames.map(([, key]) => key)], {
    ...Object.fromEntries(metricsNames.map(([name, key]) => [key, stored?.metricsPorts[name]])),
    ...stored?.ports,
    gateway,
  });
  const identity: Identity = {
    version: VERSION,
    shards,
    ports: Object.fromEntries(portName.options.map((name) => [name, chosen[name]])) as Identity['ports'],
    metricsPorts: Object.fromEntries(metricsNames.map(([name, key]) => [name, chosen[key]])),
    secrets: stored?.secrets ?? generateSecrets(),
  };
  writePrivateJson(path, identity);
  return identity;
}

/** Such folders are someone else's, or locked with secrets that are gone. */
function refuseForeignData(directory: string): void {
  const folder = ['kafka', 'postgres', 'redis'].find((name) => existsSync(join(directory, name)));
  if (folder) throw new InputError(`${directory} holds "${folder}" but no identity.json. Use another --dir.`);
}

/** Hexadecimal, so that no URL or configuration file needs to escape one. */
function generateSecrets(): Identity['secrets'] {
  const entries = secretName.options.map((name) => [name, randomBytes(24).toString('hex')]);
  return Object.fromEntries(entries) as Identity['secrets'];
}
