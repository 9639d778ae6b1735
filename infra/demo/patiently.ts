import { InputError } from '../../shared/input-error.ts';
import { retry } from '../../shared/runtime/retry.ts';
import { ApiError } from '../client/api-client.ts';

/** The stack already says when a server dies, and when it is back. */
export const QUIET = { warn: (): void => {} };

/** Tries again for as long as a server is away, but not after a refusal. */
export async function patiently<T>(signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
  const outcome = await retry({ what: 'reach the stack', signal, log: QUIET }, () =>
    attempt().catch((error: unknown) => {
      if (error instanceof InputError && !(error instanceof ApiError && error.isPassing)) return error;
      throw error;
    }),
  );
  if (outcome instanceof InputError) throw outcome;
  return outcome;
}
