/** Checkpoints of one large shard, in this process: how much they write, and how long they hold the thread. */
import { inSlices } from '../../../matcher/runtime/slices.ts';
import { PlannedShard } from '../../support/planned-shard.ts';
import { seeded } from '../../support/seeded.ts';
import { RATS, source, TYPES } from './workload.ts';

const CELLS = Array.from({ length: 100 }, (_, index) => `cell-${index}`);
/** More than it takes for every block to have folded its deltas once. */
const CHECKPOINTS = 100;

const PLAN = {
  sources: { feed: source('feed') },
  scenarios: { network: { source: 'feed', kind: 'change', field: 'rat' } },
  fences: { half: { cells: CELLS.slice(0, 50) } },
};

/** Each subject has a position and a last value, and half have a visit. */
export class LargeShard extends PlannedShard {
  #random = seeded(1);
  #nowMs = Date.UTC(2026, 4, 1);

  constructor(subjectCount) {
    super(PLAN, CELLS);
    this.subjectCount = subjectCount;
    this.feed(subjectCount, (index) => index);
    this.advance();
  }

  static idOf = (index) => String(13_000_000_000 + index);

  /** Events that wait for the clock, by default of subjects drawn at random. */
  feed(count, subjectAt = () => this.#random.below(this.subjectCount)) {
    const { pick } = this.#random;
    this.ingest(
      Array.from({ length: count }, (_, index) => ({
        id: LargeShard.idOf(subjectAt(index)),
        timeMs: this.#nowMs,
        cell: pick(CELLS),
        fields: { rat: pick(RATS), type: pick(TYPES) },
      })),
    );
  }

  advance(stepMs = 10_000) {
    this.#nowMs += stepMs;
    return this.advanceTo(this.#nowMs);
  }

  /** They end with the bytes that were written, keys included. */
  *checkpointSteps() {
    let bytes = 0;
    yield* this.shard.checkpointInSteps((key, value) => {
      bytes += key.length + (value?.length ?? 0);
      this.put(key, value);
    });
    return bytes;
  }
}

/** Runs a checkpoint as a matcher does, and notes the longest time between two turns of the event loop. */
async function timed(large) {
  let [isDone, longestMs, turnAtMs] = [false, 0, performance.now()];
  const running = inSlices(large.checkpointSteps(), new AbortController().signal).finally(() => {
    isDone = true;
  });
  do {
    await new Promise((resolve) => setImmediate(resolve));
    longestMs = Math.max(longestMs, performance.now() - turnAtMs);
    turnAtMs = performance.now();
  } while (!isDone);
  return { bytes: await running, longestMs };
}

export async function measureCheckpoints(subjectCount) {
  const large = new LargeShard(subjectCount);
  const full = await timed(large);
  const deltas = [];
  while (deltas.length < CHECKPOINTS) {
    large.feed(Math.ceil(subjectCount / 100));
    large.advance();
    deltas.push(await timed(large));
  }
  large.feed(subjectCount);
  large.change('scenario', 'network', () => null);
  const heaviest = await timed(large);
  const shares = deltas.map(({ bytes }) => bytes / full.bytes);
  return {
    fullBytes: full.bytes,
    meanShare: shares.reduce((sum, share) => sum + share) / shares.length,
    largestShare: Math.max(...shares),
    longestMs: Math.max(...[full, ...deltas, heaviest].map(({ longestMs }) => longestMs)),
  };
}
