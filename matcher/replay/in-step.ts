import type { DecodedEvent } from '../../shared/sources/event.ts';

/** One source of a replay, with all its events still outside the shard. */
export interface SteppedSource {
  events: DecodedEvent[];
  /** Its clock goes no further. */
  endMs: number;
  ingest(events: readonly DecodedEvent[]): void;
  advance(clockMs: number): void;
}

/** Each advance scans the events that wait in the shard, so they go in a few at a time. */
const EVENTS_PER_PACK = 64;

/**
 * Runs all clocks together, and yields after each instant that has an event. No source applies an instant until
 * all have applied everything before it, so a match finds other sources' live tags as they stood at its time.
 */
export function* runInStep(sources: readonly SteppedSource[]): Iterable<void> {
  const cursors = sources.map((source) => ({ source, applied: 0, ingested: 0 }));
  for (const { events } of sources) events.sort((a, b) => a.timeMs - b.timeMs);
  const advanceAll = (clockMs: number): void => {
    for (const source of sources) source.advance(Math.min(clockMs, source.endMs));
  };
  const endMs = Math.max(...sources.map((source) => source.endMs));
  for (;;) {
    const timeMs = Math.min(
      ...cursors.map(({ source, applied }) => source.events[applied]?.timeMs ?? Infinity),
    );
    if (timeMs >= endMs) break;
    for (const cursor of cursors) {
      const { events, ingest } = cursor.source;
      while (events[cursor.applied]?.timeMs === timeMs) cursor.applied++;
      if (cursor.ingested >= cursor.applied) continue;
      const from = cursor.ingested;
      cursor.ingested = cursor.applied + EVENTS_PER_PACK;
      ingest(events.slice(from, cursor.ingested));
    }
    advanceAll(timeMs);
    advanceAll(timeMs + 1);
    yield;
  }
  advanceAll(endMs);
  yield;
}
