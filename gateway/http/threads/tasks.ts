/** What passes between the event loop and a thread. Large inputs and results go as bytes or text, which copy quickly. */
import { InputError, type InputPath } from '../../../shared/input-error.ts';
import { Problem } from '../problem.ts';

export type TaskFunctions = Record<string, (input: never) => unknown>;

/** Functions for a thread to run. The module at `url` exports this as `TASKS`, which is how the thread finds them. */
export interface Tasks<Functions extends TaskFunctions = TaskFunctions> {
  url: string;
  functions: Functions;
}

export interface Call {
  url: string;
  name: string;
  input: unknown;
}

/** An error loses its class and members on the way, so those that make an answer are taken apart. */
export type Outcome =
  | { kind: 'result'; result: unknown }
  | { kind: 'mistake'; message: string; path: InputPath }
  | ({ kind: 'problem' } & Pick<Problem, 'code' | 'message' | 'details'>)
  | { kind: 'failure'; error: unknown };

export function outcomeOf(error: unknown): Outcome {
  if (error instanceof InputError) return { kind: 'mistake', message: error.message, path: error.path };
  if (!(error instanceof Problem)) return { kind: 'failure', error };
  return { kind: 'problem', code: error.code, message: error.message, details: error.details };
}

export function resultOf(outcome: Outcome): unknown {
  switch (outcome.kind) {
    case 'result':
      return outcome.result;
    case 'mistake':
      throw new InputError(outcome.message, outcome.path);
    case 'problem':
      throw new Problem(outcome.code, outcome.message, outcome.details);
    case 'failure':
      throw outcome.error;
  }
}
