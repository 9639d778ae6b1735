import type { Change } from '../../../shared/config/change.ts';
import type { StatusBoard } from '../status/status-board.ts';
import { TagReaders } from './tag-readers.ts';

/** A shard that has not begun by then has no matcher. It loads the tags when it is restored. */
const BEGIN_TIMEOUT_MS = 2500;
const FINISH_TIMEOUT_MS = 600_000;

export type TagLoadStatus = Pick<StatusBoard, 'tagLoadFor'>;

/**
 * A shard stops at a marker until it has the tags that the config reads, which can take a minute. So the marker of
 * a change that first uses a tag waits here, while the matchers load it and go on matching.
 */
export class MarkerGate {
  readonly #status: TagLoadStatus;
  readonly #readers = new TagReaders();
  #waiting: { number: number; sinceMs: number }[] = [];

  constructor(status: TagLoadStatus) {
    this.#status = status;
  }

  /** For a change that an earlier relay published. */
  recall(change: Change): void {
    this.#readers.apply(change);
  }

  admit(change: Change, nowMs: number): void {
    if (this.#readers.apply(change)) this.#waiting.push({ number: change.number, sinceMs: nowMs });
  }

  /** The newest change that shards may be told of. */
  openThrough(published: number, nowMs: number): number {
    this.#waiting = this.#waiting.filter(({ number, sinceMs }) => {
      const load = this.#status.tagLoadFor(number);
      return (
        load !== 'done' && nowMs - sinceMs < (load === 'under way' ? FINISH_TIMEOUT_MS : BEGIN_TIMEOUT_MS)
      );
    });
    return this.#waiting.length === 0 ? published : this.#waiting[0].number - 1;
  }
}
