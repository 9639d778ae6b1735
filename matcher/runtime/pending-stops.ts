import type { ShardStatus } from '../../shared/status/status-record.ts';
import type { Stop } from '../../shared/status/stops.ts';
import type { Stops } from '../core/stops.ts';

/** A shard's clock is reported ahead of its checkpoint, so it may have passed stops that are not reported yet. */
export function pendingStopsOf(
  current: ReadonlyMap<number, readonly Stop[]>,
  committed: Stops['checkpointed'],
): Pick<ShardStatus, 'pendingStops'> {
  const lastNumbers = new Map(
    [...committed.values()].flat().map(([serial, stops]) => [serial, stops.at(-1)?.number]),
  );
  const pendingStops = [...current].flatMap(([serial, stops]): [number, number][] => {
    const first = stops.find(({ number }) => number > (lastNumbers.get(serial) ?? 0));
    return first ? [[serial, first.fromMs]] : [];
  });
  return pendingStops.length > 0 ? { pendingStops } : {};
}
