/**
 * What waits across sources is added at one end and leaves from the other. So it is stored in segments, each under
 * a key of its own, and a checkpoint writes little more than those at the two ends.
 */

import type { SubjectKey } from '../../../shared/subject.ts';
import type { Steps } from '../state/steps.ts';
import type { GetState, PutState } from '../state/store.ts';

export type SubjectTest = (subject: SubjectKey) => boolean;

export interface Segment {
  /** Its key is its owner's prefix, and this. */
  readonly id: number;
  /** Since the last checkpoint. */
  isChanged: boolean;
  encode(isWanted: SubjectTest): Buffer;
}

/** One owner's stored segments, in the order in which they were made. */
export type StoredSegments = [id: number, bytes: Buffer][];

/** By prefix. */
export type SegmentsByOwner = ReadonlyMap<string, Iterable<Segment>>;

const keyOf = (prefix: string, id: number): string => `across/${prefix}/${id}`;

/** Knows which segments the last checkpoint holds. */
export class SegmentKeys {
  ids: Record<string, number[]>;

  constructor(ids: Record<string, number[]> = {}) {
    this.ids = ids;
  }

  read(prefix: string, get: GetState): StoredSegments {
    return (this.ids[prefix] ?? []).map((id) => {
      const bytes = get(keyOf(prefix, id));
      if (bytes === undefined) throw new Error(`a checkpoint lacks ${keyOf(prefix, id)}`);
      return [id, bytes];
    });
  }

  /** Puts the segments that have changed, and deletes those that are gone. */
  *checkpoint(owners: SegmentsByOwner, put: PutState): Steps {
    const gone = new Set(
      Object.entries(this.ids).flatMap(([prefix, ids]) => ids.map((id) => keyOf(prefix, id))),
    );
    this.ids = yield* forEachSegment(owners, (key, segment) => {
      gone.delete(key);
      if (segment.isChanged)
        put(
          key,
          segment.encode(() => true),
        );
      segment.isChanged = false;
    });
    for (const key of gone) put(key, null);
  }

  /** Puts every segment with only the heir's subjects, and returns their ids. */
  bequeath(owners: SegmentsByOwner, isHeirs: SubjectTest, put: PutState): Steps<SegmentKeys['ids']> {
    return forEachSegment(owners, (key, segment) => put(key, segment.encode(isHeirs)));
  }
}

function* forEachSegment(
  owners: SegmentsByOwner,
  visit: (key: string, segment: Segment) => void,
): Steps<SegmentKeys['ids']> {
  const ids: SegmentKeys['ids'] = {};
  for (const [prefix, segments] of owners) {
    for (const segment of segments) {
      ids[prefix] ??= [];
      ids[prefix].push(segment.id);
      visit(keyOf(prefix, segment.id), segment);
      yield;
    }
  }
  return ids;
}
