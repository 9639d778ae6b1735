/** Data written by a later Weir. Retrying cannot help, and skipping it would lose something. */
export class NewerFormatError extends Error {}

export function checkFormatVersion(format: string, found: number, known: number): void {
  if (found > known) {
    throw new NewerFormatError(
      `this ${format} has format version ${found}, but this Weir reads up to version ${known}: upgrade Weir`,
    );
  }
  if (!(found >= 1)) throw new Error(`this ${format} is damaged: it has no format version`);
}

/** JSON whose first member is its format's version. */
export function encodeVersionedJson(version: number, body: object): string {
  return JSON.stringify({ v: version, ...body });
}

export function decodeVersionedJson<Body>(format: string, known: number, text: string): Body {
  const { v: version, ...body } = JSON.parse(text);
  checkFormatVersion(format, version, known);
  return body as Body;
}
