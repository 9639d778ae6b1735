import { toSubjectKey } from '../../../shared/subject.ts';
import type { ShardConfig } from './shard-config.ts';

export function hasOptedOut(subject: string, { book, number, optOutList }: ShardConfig): boolean {
  if (book.entities['opt-out'].at(subject, number) !== undefined) return true;
  return optOutList !== undefined && optOutList.rowOf(toSubjectKey(subject)) >= 0;
}
