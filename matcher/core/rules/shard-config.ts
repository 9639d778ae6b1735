import type { HistoryShard } from '../../../shared/live-tags/history-shard.ts';
import type { TagRows } from '../../../shared/tags/tag-shard.ts';
import type { Coverages } from './coverages.ts';
import type { RuleBook } from './rule-book.ts';
import type { SubjectTags } from './subject-tags.ts';

/** Config number N as one shard sees it, with everything already loaded that matching could wait for. */
export interface ShardConfig {
  readonly number: number;
  readonly book: RuleBook;
  readonly coverages: Coverages;
  readonly tags: SubjectTags;
  readonly optOutList?: Pick<TagRows, 'rowOf'>;
  /** By directory, for the live tags that rules read. */
  readonly liveHistories?: ReadonlyMap<string, HistoryShard>;
}
