import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { InputError, type InputPath } from '../../shared/input-error.ts';
import { parseJsonText } from '../../shared/json-text.ts';
import { checkMember } from '../../shared/model/check-member.ts';
import { type FieldError, parseBody } from '../../shared/model/parse-body.ts';
import { type Plan, planBody } from '../../shared/model/plan.ts';
import { checkJsonNumber, checkYamlScalar } from '../../shared/model/written-ids.ts';
import { decodeText } from '../../shared/text.ts';
import { parseYamlText } from './read-plan-yaml.ts';

/** One line for each mistake, with the file and the place in it. */
export function planError(file: string, errors: readonly FieldError[]): InputError {
  const lines = errors.map(({ path, message }) => [file, path.join('.'), message].filter(Boolean).join(': '));
  return new InputError(lines.join('\n'));
}

function parsePlanText(text: string, isYaml: boolean): unknown {
  // An item's body lies under its part and its id, which may be any word, "filter" too.
  const inBody = (path: InputPath, check: (pathInBody: InputPath) => void): void =>
    checkMember(path.slice(0, 2), () => check(path.slice(2)));
  return isYaml
    ? parseYamlText(text, (written, read, path) => inBody(path, (at) => checkYamlScalar(written, read, at)))
    : parseJsonText(text, (written, path) => inBody(path, (at) => checkJsonNumber(written, at)));
}

/** Reads a plan in JSON or, if the file is named so, YAML. */
export async function readPlan(file: string): Promise<Plan> {
  const isYaml = /^\.ya?ml$/i.test(extname(file));
  let document: unknown;
  try {
    const text = decodeText(await readFile(file));
    if (text.trim() === '') throw new Error('the file is empty');
    document = parsePlanText(text, isYaml);
  } catch (error) {
    if (error instanceof InputError) throw planError(file, [error]);
    const hint =
      error instanceof SyntaxError && !isYaml
        ? '\nA plan is JSON, or YAML in a file named .yaml or .yml.'
        : '';
    throw new InputError(`Cannot read ${file}: ${(error as Error).message}${hint}`);
  }
  return parseBody(planBody, document, (errors) => planError(file, errors));
}
