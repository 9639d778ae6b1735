import type { SchemaRegistry } from '../model/source-format.ts';
import { askJson } from '../runtime/ask-json.ts';

const TIMEOUT_MS = 4000;
const SCHEMA_NOT_FOUND = 40403;
const MAX_REFERENCES = 200;

/** A schema's text after those that it refers to, or why the registry has no Avro schema of that id. */
export type RegisteredSchema = { schema: string; references: string[] } | { refusal: string };

/** Rejects if the registry gives no definite answer. */
export type FetchSchema = (registry: SchemaRegistry, id: number) => Promise<RegisteredSchema>;

interface Answer {
  schema?: string;
  schemaType?: string;
  references?: { name: string; subject: string; version: number }[];
  error_code?: number;
}

async function ask({ url, username, password = '' }: SchemaRegistry, path: string): Promise<Answer> {
  const account = username === undefined ? undefined : { username, password };
  const reply = await askJson(url.replace(/\/?$/, path), { account, timeoutMs: TIMEOUT_MS });
  const unavailable = (cause: string): Error =>
    new Error(`the schema registry at ${url} is unavailable: ${cause}`);
  if ('failure' in reply) throw unavailable(reply.failure);
  const answer = (reply.body ?? {}) as Answer;
  // A 404 by itself may come from a proxy, or from a wrong URL.
  if (reply.ok ? typeof answer.schema === 'string' : answer.error_code === SCHEMA_NOT_FOUND) return answer;
  throw unavailable(`it answered ${reply.status}, with no schema`);
}

/** Asks a registry that speaks Confluent's API. */
export const fetchSchema: FetchSchema = async (registry, id) => {
  const root = await ask(registry, `/schemas/ids/${id}`);
  const { schema, schemaType = 'AVRO' } = root;
  if (schema === undefined) return { refusal: 'is not in the registry' };
  if (schemaType !== 'AVRO') return { refusal: `is ${schemaType}, not Avro` };

  const seen = new Set<string>();
  const references: string[] = [];
  const gather = async (answer: Answer): Promise<void> => {
    for (const { name, subject, version } of answer.references ?? []) {
      // Of two versions of one name, Confluent's writers take the first that they meet.
      if (seen.has(name) || seen.add(name).size > MAX_REFERENCES) continue;
      const path = `/subjects/${encodeURIComponent(subject)}/versions/${Number(version)}`;
      const referred = await ask(registry, `${path}?deleted=true`);
      await gather(referred);
      if (referred.schema !== undefined) references.push(referred.schema);
    }
  };
  await gather(root);
  return { schema, references };
};
