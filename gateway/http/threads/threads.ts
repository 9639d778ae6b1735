/** Worker threads for what would hold the event loop, and so every other request: geometry, above all. */
import { once } from 'node:events';
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { InputError } from '../../../shared/input-error.ts';
import { unavailable } from '../problem.ts';
import { FairQueue, type QueueLimits } from './fair-queue.ts';
import { type Call, resultOf, type TaskFunctions, type Tasks } from './tasks.ts';

/** Work on this much takes some tens of milliseconds. */
export const LARGE_BYTES = 256 * 1024;

const QUEUE_LIMITS: QueueLimits = {
  places: 3,
  largeFromBytes: LARGE_BYTES,
  perOwner: { count: 2000, bytes: 128 * 2 ** 20 },
  inAll: { count: 20_000, bytes: 512 * 2 ** 20 },
};
const TASK_TIMEOUT_MS = 120_000;
/** A thread that is idle for this long gives its memory back, unless it is the last. */
const IDLE_TIMEOUT_MS = 30_000;
const THREAD_MAIN = new URL(`./thread-main${extname(import.meta.url)}`, import.meta.url);

/** Runs one function in a thread. Await each call before the next, which is what bounds the number of threads. */
export type InThread = <Functions extends TaskFunctions, Name extends keyof Functions & string>(
  tasks: Tasks<Functions>,
  name: Name,
  input: Parameters<Functions[Name]>[0],
) => Promise<ReturnType<Functions[Name]>>;

export class Threads {
  readonly #queue = new FairQueue(QUEUE_LIMITS);
  readonly #all = new Set<Worker>();
  /** The last is taken first, so that those which are not needed stay idle. */
  #idle: { worker: Worker; timer: NodeJS.Timeout }[] = [];
  #isClosed = false;

  /**
   * Runs `work` in the owner's turn. `bytes` is the size of what it works on. Let it also load and store that, so that
   * one owner has one large value in flight at most. It must not ask for another turn.
   */
  inTurn<T>(owner: string, bytes: number, work: (inThread: InThread) => Promise<T>): Promise<T> {
    const inThread: InThread = ({ url }, name, input) => this.#call({ url, name, input }) as Promise<never>;
    return this.#queue.take(owner, bytes, () => work(inThread));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#all].map((worker) => this.#end(worker)));
  }

  async #call(call: Call): Promise<unknown> {
    if (this.#isClosed) throw unavailable('this gateway is stopping');
    const worker = this.#idle.at(-1)?.worker ?? this.#start();
    this.#leaveIdle(worker);
    const givingUp = new AbortController();
    const timer = setTimeout(() => {
      givingUp.abort(new InputError(`this takes over ${TASK_TIMEOUT_MS / 1000} s to work out: simplify it`));
    }, TASK_TIMEOUT_MS);
    const onExit = (): void => givingUp.abort(unavailable('this gateway is stopping'));
    worker.once('exit', onExit).postMessage(call);
    const [outcome] = await once(worker, 'message', { signal: givingUp.signal })
      .finally(() => {
        clearTimeout(timer);
        worker.off('exit', onExit);
      })
      .catch(async (error: Error) => {
        await this.#end(worker);
        throw error.name === 'AbortError' ? error.cause : error;
      });
    const endIfSpare = (): void => void (this.#all.size > 1 && this.#end(worker));
    this.#idle.push({ worker, timer: setTimeout(endIfSpare, IDLE_TIMEOUT_MS).unref() });
    return resultOf(outcome);
  }

  #start(): Worker {
    const worker = new Worker(THREAD_MAIN);
    this.#all.add(worker);
    // Unheard, it would end the process. A call that is under way hears it too.
    return worker.on('error', () => this.#end(worker));
  }

  #leaveIdle(worker: Worker): void {
    clearTimeout(this.#idle.find((each) => each.worker === worker)?.timer);
    this.#idle = this.#idle.filter((each) => each.worker !== worker);
  }

  async #end(worker: Worker): Promise<void> {
    this.#leaveIdle(worker);
    this.#all.delete(worker);
    await worker.terminate();
  }
}
