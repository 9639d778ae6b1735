export type InputPath = readonly (string | number)[];

/** A user's mistake. The API answers it with a 4xx, a job fails with it, and the command prints it bare. */
export class InputError extends Error {
  /** Where in the user's document the mistake is, relative to the value that was checked. */
  readonly path: InputPath;

  constructor(message: string, path: InputPath = []) {
    super(message);
    this.path = path;
  }
}
