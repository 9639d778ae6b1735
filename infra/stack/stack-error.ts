/** The machine would not run part of the stack. The message says what to do, so no trace is shown. */
export class StackError extends Error {}

/** Tells the user, in one line, what is happening. */
export type Report = (line: string) => void;
