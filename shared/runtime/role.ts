import type { Logger } from 'pino';

/** What every role is run with. A role's promise resolves once `signal` aborts and it has cleaned up. */
export interface RoleContext {
  signal: AbortSignal;
  log: Logger;
  /** Called once, when the role is serving. */
  ready(): void;
  /** From now on, `/readyz` refuses whenever `causeOf` gives a cause. */
  unreadyWhile?(causeOf: () => string | undefined): void;
}
