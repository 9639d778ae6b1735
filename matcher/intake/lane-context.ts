import type { IntakeContext } from '../ports.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Overlaps } from './overlap/overlaps.ts';
import type { RecordPacker } from './record-packer.ts';
import type { SourceTies } from './source-ties.ts';
import type { SourceTopics } from './source-topics.ts';
import type { SourceView } from './source-view.ts';

export interface LaneContext {
  worker: IntakeContext;
  source: SourceView;
  topics: SourceTopics;
  overlaps: Overlaps;
  records: RecordPacker;
  dispatcher: Dispatcher;
  /** The lane pauses while this many of its events are ahead of the slowest lane. */
  maxEventsAhead: number;
  ties: SourceTies;
  /** The same, for all the source's events in one shard, and the slowest source that it is tied to. */
  maxEventsApart: number;
}
