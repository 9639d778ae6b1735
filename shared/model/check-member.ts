import { InputError, type InputPath } from '../input-error.ts';

/** Runs a check of the member at `path`, so that its error gets a path from the top of the document. */
export function checkMember<T>(path: InputPath, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.message, [...path, ...error.path]) : error;
  }
}
