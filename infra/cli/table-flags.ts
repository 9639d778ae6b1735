/** The options of a table on the command line, made from the API's query so that the two cannot differ. */
import { type Command, Option } from 'commander';
import { z } from 'zod';
import { InputError } from '../../shared/input-error.ts';

const kebab = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

function unwrapped(schema: z.ZodType): z.ZodType {
  const isWrapper = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault;
  return isWrapper ? unwrapped(schema.unwrap() as z.ZodType) : schema;
}

export class TableFlags<Query extends z.ZodObject = z.ZodObject> {
  readonly #query: Query;
  readonly #options = new Map<string, Option>();

  /** The parameter `numberList` becomes `--PREFIXnumber-list`, unless `renamed` has another name for it. */
  constructor(query: Query, prefix = '', renamed: Record<string, string> = {}) {
    this.#query = query;
    for (const [name, schema] of Object.entries<z.ZodType>(query.shape)) {
      const inner = unwrapped(schema);
      const text = (schema.description ?? '')
        .replaceAll('`', '"')
        .replace(/^./, (first) => first.toLowerCase());
      const option = new Option(`--${prefix}${renamed[name] ?? kebab(name)} <value>`, text);
      if (inner instanceof z.ZodEnum) option.choices(inner.options.map(String));
      if (inner instanceof z.ZodUnion)
        option.argParser((value, earlier: string[] = []) => [...earlier, value]);
      this.#options.set(name, option);
    }
  }

  addTo(command: Command, heading: string): void {
    for (const option of this.#options.values()) command.addOption(option.helpGroup(heading));
  }

  /** What was given, by the names of the query. */
  given(values: object): Record<string, string | string[]> {
    const byAttribute = new Map(Object.entries(values));
    const entries = [...this.#options].map(([name, option]) => [
      name,
      byAttribute.get(option.attributeName()),
    ]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  /** Checks it as the API would. */
  parse(values: object): z.infer<Query> {
    const given = this.given(values);
    const parsed = this.#query.safeParse(given);
    if (parsed.success) return parsed.data;
    const [{ path, message }] = parsed.error.issues;
    throw new InputError(
      `${this.flagOf(String(path[0]))} ${String(path[0]) in given ? message : 'is required'}`,
    );
  }

  flagOf(name: string): string | undefined {
    return this.#options.get(name)?.long;
  }

  /** A message with its advice, such as `text=zip`, as it is typed here. What it quotes is left alone. */
  reworded(message: string): string {
    return message.replace(/"(?:[^"\\]|\\.)*"|\b(\w+)=/g, (found, name = '') => {
      const flag = this.flagOf(name);
      return flag === undefined ? found : `${flag} `;
    });
  }
}
