import type { z } from 'zod';
import type { InputPath } from '../input-error.ts';

export interface FieldError {
  path: InputPath;
  message: string;
}

function fieldErrors(issue: z.core.$ZodIssue): FieldError[] {
  const path = issue.path as InputPath;
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({ path: [...path, key], message: 'is not a known key' }));
  }
  if (issue.code === 'invalid_key') return [{ path, message: issue.issues[0].message }];
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    // A branch that got past the value's type is the one that the user meant.
    const isMismatch = ({ code, path }: z.core.$ZodIssue): boolean =>
      path.length === 0 && (code === 'invalid_type' || code === 'invalid_value');
    const meant = issue.errors.find((branch) => !branch.some(isMismatch));
    if (!meant) return [{ path, message: issue.errors.map(([first]) => first.message).join('; or ') }];
    return meant.flatMap(fieldErrors).map((error) => ({ ...error, path: [...path, ...error.path] }));
  }
  return [{ path, message: issue.message }];
}

const wording: z.core.ParseContext<z.core.$ZodIssue> = {
  error(issue) {
    if (issue.code !== 'invalid_type') return undefined;
    if (issue.input === undefined) return 'is required';
    const lacksQuotes = issue.expected === 'string' && ['number', 'boolean'].includes(typeof issue.input);
    return lacksQuotes ? `must be text, and is read as a ${typeof issue.input}: quote it` : undefined;
  },
};

/** Returns the parsed value, or throws what `refuse` makes of the list of bad fields. */
export function parseBody<T>(
  schema: z.ZodType<T>,
  value: unknown,
  refuse: (errors: FieldError[]) => Error,
): T {
  const result = schema.safeParse(value, wording);
  if (result.success) return result.data;
  throw refuse(result.error.issues.flatMap(fieldErrors));
}
