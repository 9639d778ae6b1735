import { appendFileSync, closeSync, openSync, renameSync, statSync } from 'node:fs';

const MAX_BYTES = 20 * 2 ** 20;
const TAIL_LINES = 20;

/** A child's log: the file, one older file beside it, and the last lines for an error message. */
export class LogFile {
  readonly path: string;
  readonly #tail: string[] = [];
  #sizeBytes: number;

  constructor(path: string) {
    this.path = path;
    closeSync(openSync(path, 'a', 0o600));
    this.#sizeBytes = statSync(path).size;
  }

  append(line: string): void {
    if (this.#tail.push(line) > TAIL_LINES) this.#tail.shift();
    try {
      if (this.#sizeBytes > MAX_BYTES) {
        this.#sizeBytes = 0;
        renameSync(this.path, `${this.path}.1`);
      }
      appendFileSync(this.path, `${line}\n`, { mode: 0o600 });
      this.#sizeBytes += Buffer.byteLength(line) + 1;
    } catch {
      // A full disk must not take down the supervisor.
    }
  }

  tail(): readonly string[] {
    return this.#tail;
  }
}
