import type { LocalCopies } from './local-copy.ts';

/** Long enough for a shard to come back after a rolling restart. */
export const UNUSED_COPY_KEPT_MS = 3_600_000;

/**
 * Decides when local copies are removed. Nothing writes to the copy of a shard that has left this matcher, so it
 * would keep whoever has been erased since.
 */
export class CopyKeeper {
  private readonly copies: Pick<LocalCopies, 'destroy'>;
  private readonly startedAtMs = Date.now();
  /** By shard name: the end of the last use or removal, and since when none has been under way. */
  private readonly uses = new Map<string, { done: Promise<void>; endedAtMs: number }>();

  constructor(copies: Pick<LocalCopies, 'destroy'>) {
    this.copies = copies;
  }

  /** Resolves once nothing that began earlier has the copy open. */
  free(name: string): Promise<void> | undefined {
    return this.uses.get(name)?.done;
  }

  /** `done` must not reject, and must not resolve before `free` would have. */
  use(name: string, done: Promise<void>): void {
    const use = { done, endedAtMs: Infinity };
    this.uses.set(name, use);
    void done.then(() => (use.endedAtMs = Date.now()));
  }

  /** After its use, if one is under way. */
  remove(name: string): Promise<void> {
    const removal = Promise.resolve(this.free(name)).then(() => this.copies.destroy(name));
    this.use(
      name,
      removal.catch(() => {}),
    );
    return removal;
  }

  isLongUnused(name: string): boolean {
    return Date.now() - (this.uses.get(name)?.endedAtMs ?? this.startedAtMs) >= UNUSED_COPY_KEPT_MS;
  }
}
