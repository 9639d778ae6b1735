/**
 * Events that the clock has not passed yet, in chunks, in arrival order:
 *
 *     [ · · 7 · 9 ][ 8 · 9 11 10 ][ 12 11 13 …        · taken
 *
 * A drain looks only into the chunks that have something due. One lane's events arrive in offset order, so
 * stable sorts by lane and then by time give the order that Weir promises: time, topic, partition, offset.
 */
import { withRoomFor } from '../state/columns.ts';
import { type Pacing, ROWS } from '../state/subject-rows.ts';
import { compareLanes, Event, type Lane } from './event.ts';
import { CHUNKS, EventChunk } from './event-chunk.ts';
import { stableOrder } from './stable-order.ts';

const { CHUNK_EVENTS, CHUNK_SHIFT, TAKEN } = CHUNKS;

const { PREFETCH_GROUP } = ROWS;

/** Shared by every buffer: a chunk is long-lived by the time that it is empty, and dear to collect. */
const spareChunks: EventChunk[] = [];
const MAX_SPARE_CHUNKS = 256;

/** The events of one drain. No drain starts inside another, so one of these serves all. */
const due = {
  order: new Int32Array(0),
  places: new Int32Array(0),
  timesMs: new Float64Array(0),
  lanes: new Float64Array(0),
};
const groupHashes = new Int32Array(PREFETCH_GROUP);

export class ReorderBuffer {
  size = 0;
  /** In order of arrival. None is empty. */
  chunks: EventChunk[] = [];
  /** Keeps the compiler from dropping reads that are made only to fill the cache. */
  touched = 0;
  private readonly event = new Event();

  add(event: Event): void {
    let chunk = this.chunks.at(-1);
    if (chunk === undefined || chunk.end === CHUNK_EVENTS) {
      chunk = spareChunks.pop() ?? new EventChunk();
      this.chunks.push(chunk);
    }
    chunk.add(event);
    this.size++;
  }

  /**
   * Removes the events earlier than `beforeMs`, and hands them to `apply` in order. `prefetch` gets their subjects'
   * hashes. Returns false if it stopped early, which it does only at the end of an instant.
   */
  drain(beforeMs: number, apply: (event: Event) => void, { prefetch, isFull }: Pacing = {}): boolean {
    const { chunks, event } = this;
    const order = this.takeDue(beforeMs);
    const { places } = due;
    let applied = 0;
    for (let lastMs = Number.NaN; applied < order.length; applied++) {
      if (applied % PREFETCH_GROUP === 0) {
        const count = Math.min(PREFETCH_GROUP, order.length - applied);
        for (let i = 0; i < count; i++) {
          const place = places[order[applied + i]];
          const chunk = chunks[place >>> CHUNK_SHIFT];
          groupHashes[i] = chunk.hashes[place % CHUNK_EVENTS];
          this.touched ^= chunk.touch(place % CHUNK_EVENTS) & 1;
        }
        prefetch?.(groupHashes, count);
      }
      const place = places[order[applied]];
      chunks[place >>> CHUNK_SHIFT].read(place % CHUNK_EVENTS, event);
      if (event.timeMs > lastMs && isFull?.()) break;
      lastMs = event.timeMs;
      apply(event);
    }
    for (const index of order.subarray(applied))
      chunks[places[index] >>> CHUNK_SHIFT].putBack(places[index] % CHUNK_EVENTS);
    this.size -= applied;
    if (applied > 0) this.dropTaken();
    return applied === order.length;
  }

  /** Visits the waiting events in arrival order. */
  forEach(visit: (event: Event) => void): void {
    for (const chunk of this.chunks) chunk.forEachWaiting(this.event, visit);
  }

  keepOnly(isKept: (event: Event) => boolean): void {
    const old = this.chunks.splice(0);
    this.size = 0;
    for (const chunk of old) chunk.forEachWaiting(this.event, (event) => isKept(event) && this.add(event));
  }

  /** Fills `due`, and returns the order to go through it in. */
  private takeDue(beforeMs: number): Int32Array {
    const lanes: Lane[] = [];
    const earliestMs = this.chunks.reduce((least, chunk) => Math.min(least, chunk.earliestMs), Infinity);
    let latestMs = earliestMs;
    let count = 0;
    this.chunks.forEach((chunk, index) => {
      if (chunk.earliestMs >= beforeMs) return;
      due.places = withRoomFor(due.places, count + CHUNK_EVENTS);
      due.timesMs = withRoomFor(due.timesMs, count + CHUNK_EVENTS);
      due.lanes = withRoomFor(due.lanes, count + CHUNK_EVENTS);
      const { timesMs } = chunk;
      chunk.storedAs = undefined;
      let earliestKeptMs = Infinity;
      for (let row = 0; row < chunk.end; row++) {
        const timeMs = timesMs[row];
        if (timeMs >= beforeMs) {
          if (timeMs < earliestKeptMs) earliestKeptMs = timeMs;
          continue;
        }
        if (chunk.laneAt(row) !== lanes[lanes.length - 1]) lanes.push(chunk.laneAt(row));
        if (timeMs > latestMs) latestMs = timeMs;
        timesMs[row] = TAKEN;
        due.places[count] = (index << CHUNK_SHIFT) + row;
        due.timesMs[count] = timeMs - earliestMs;
        due.lanes[count++] = lanes.length - 1;
      }
      chunk.earliestMs = earliestKeptMs;
    });

    const ranks = ranksOf(lanes);
    due.order = withRoomFor(due.order, count);
    const arrivals = due.order.subarray(0, count);
    for (let i = 0; i < count; i++) {
      arrivals[i] = i;
      due.lanes[i] = ranks[due.lanes[i]];
    }
    return stableOrder(
      stableOrder(arrivals, due.lanes, lanes.length - 1),
      due.timesMs,
      latestMs - earliestMs,
    );
  }

  /** A few events dated ahead would each keep a chunk, so once most rows are taken the rest close ranks. */
  private dropTaken(): void {
    const old = this.chunks;
    const kept = old.filter(({ earliestMs }) => earliestMs !== TAKEN);
    const isSparse = kept.length > 8 + (4 * this.size) / CHUNK_EVENTS;
    this.chunks = isSparse ? [] : kept;
    if (isSparse) this.size = 0;
    for (const chunk of old) {
      if (isSparse) chunk.forEachWaiting(this.event, (event) => this.add(event));
      else if (chunk.earliestMs !== TAKEN) continue;
      chunk.end = 0;
      chunk.earliestMs = Infinity;
      if (spareChunks.length < MAX_SPARE_CHUNKS) spareChunks.push(chunk);
    }
  }
}

/** Equal lanes get the same rank. */
function ranksOf(lanes: readonly Lane[]): Int32Array {
  const sorted = [...lanes.keys()].sort((a, b) => compareLanes(lanes[a], lanes[b]));
  const ranks = new Int32Array(lanes.length);
  for (let at = 1; at < sorted.length; at++) {
    const isSame = compareLanes(lanes[sorted[at - 1]], lanes[sorted[at]]) === 0;
    ranks[sorted[at]] = ranks[sorted[at - 1]] + (isSame ? 0 : 1);
  }
  return ranks;
}
