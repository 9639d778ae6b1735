/**
 * Shares a few places among owners. An owner has one place at a time, and then goes to the back of the line, so what it
 * has queued delays nobody else. Large work never takes the last place, so small work does not wait for it.
 */
import { Problem, unavailable } from '../problem.ts';

export interface QueueLimits {
  places: number;
  largeFromBytes: number;
  /** What may wait or run at once. */
  perOwner: Load;
  inAll: Load;
}

interface Load {
  count: number;
  bytes: number;
}

interface Line extends Load {
  waiting: { isLarge: boolean; begin(): void }[];
  isRunning: boolean;
}

const hasRoom = (load: Load, bytes: number, limit: Load): boolean =>
  load.count === 0 || (load.count < limit.count && load.bytes + bytes <= limit.bytes);

export class FairQueue {
  readonly #limits: QueueLimits;
  /** In the order in which they are served. */
  readonly #lines = new Map<string, Line>();
  readonly #load: Load = { count: 0, bytes: 0 };
  #running = 0;
  #runningLarge = 0;

  constructor(limits: QueueLimits) {
    this.#limits = limits;
  }

  /** Throws a 429 if the owner has too much in the queue, and a 503 if all together have. */
  async take<T>(owner: string, bytes: number, work: () => Promise<T>): Promise<T> {
    const line = this.#lines.get(owner) ?? { count: 0, bytes: 0, waiting: [], isRunning: false };
    if (!hasRoom(line, bytes, this.#limits.perOwner)) {
      const detail = `${line.count} of your requests with geometry or filters, of ${line.bytes} bytes, are unanswered: wait for them`;
      throw new Problem('rate-limited', detail, { headers: { 'retry-after': '1' } });
    }
    if (!hasRoom(this.#load, bytes, this.#limits.inAll))
      throw unavailable('too many requests with geometry or filters are waiting');
    const isLarge = bytes >= this.#limits.largeFromBytes;
    this.#lines.set(owner, line);
    this.#add(line, 1, bytes);
    await new Promise<void>((begin) => {
      line.waiting.push({ isLarge, begin });
      this.#fillPlaces();
    });
    try {
      return await work();
    } finally {
      this.#add(line, -1, -bytes);
      this.#setRunning(line, isLarge, false);
      this.#lines.delete(owner);
      if (line.count > 0) this.#lines.set(owner, line);
      this.#fillPlaces();
    }
  }

  #fillPlaces(): void {
    const { places } = this.#limits;
    for (const line of this.#lines.values()) {
      if (this.#running === places) return;
      if (line.isRunning) continue;
      const [{ isLarge, begin }] = line.waiting;
      if (isLarge && this.#runningLarge === places - 1) continue;
      line.waiting.shift();
      this.#setRunning(line, isLarge, true);
      begin();
    }
  }

  #add(line: Line, count: number, bytes: number): void {
    for (const load of [line, this.#load]) {
      load.count += count;
      load.bytes += bytes;
    }
  }

  #setRunning(line: Line, isLarge: boolean, isRunning: boolean): void {
    const step = isRunning ? 1 : -1;
    line.isRunning = isRunning;
    this.#running += step;
    if (isLarge) this.#runningLarge += step;
  }
}
