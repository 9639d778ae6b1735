import { type DestinationStream, type Logger, pino } from 'pino';

/** Libraries hang much else on their errors: a failed row's values, a command with its password, a URL. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  const { code } = error as NodeJS.ErrnoException;
  return { type: error.constructor.name, message: error.message, code, stack: error.stack };
}

export function createLog(name: string, level: string, destination: DestinationStream): Logger {
  return pino({ name, level, serializers: { err: describeError } }, destination);
}
