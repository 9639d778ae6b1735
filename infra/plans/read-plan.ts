import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { parse } from 'yaml';
import { InputError } from '../../shared/input-error.ts';
import { type FieldError, parseBody } from '../../shared/model/parse-body.ts';
import { type Plan, planBody } from '../../shared/model/plan.ts';

/** One line for each mistake, with the file and the place in it. */
export function planError(file: string, errors: readonly FieldError[]): InputError {
  const lines = errors.map(({ path, message }) => [file, path.join('.'), message].filter(Boolean).join(': '));
  return new InputError(lines.join('\n'));
}

/** Reads a plan in JSON or, if the file is named so, YAML. */
export async function readPlan(file: string): Promise<Plan> {
  const isYaml = /^\.ya?ml$/i.test(extname(file));
  let document: unknown;
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file));
    if (text.trim() === '') throw new Error('the file is empty');
    document = isYaml ? parse(text.replace(/\r\n?/g, '\n')) : JSON.parse(text);
  } catch (error) {
    const hint =
      error instanceof SyntaxError && !isYaml
        ? '\nA plan is JSON, or YAML in a file named .yaml or .yml.'
        : '';
    throw new InputError(`Cannot read ${file}: ${(error as Error).message}${hint}`);
  }
  return parseBody(planBody, document, (errors) => planError(file, errors));
}
