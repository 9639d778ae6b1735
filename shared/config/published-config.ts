import { isUnderPresentKey } from '../sealing/seal.ts';
import { secretsOf } from '../sealing/secrets.ts';
import type { Change } from './change.ts';
import type { ConfigRecord } from './config-record.ts';

/** What the config topic holds, once all its records have been added. Compaction leaves gaps, so a part is no config. */
export class PublishedConfig {
  /** The newest change may be a deletion that has been compacted away; the horizon then vouches for it. */
  lastNumber = 0;
  horizon = 0;
  hasCopy = false;
  /** Secrets in clear or under another key, in forgotten records too. */
  outdatedSealCount = 0;
  readonly #changes = new Map<number, Change>();

  add(record: ConfigRecord): void {
    if (record.type === 'copy') {
      this.hasCopy = true;
      return;
    }
    if (record.type === 'change')
      this.outdatedSealCount += secretsOf(record.change).filter((each) => !isUnderPresentKey(each)).length;
    const { number } = record.type === 'change' ? record.change : record;
    this.lastNumber = Math.max(this.lastNumber, number);
    if (record.type === 'change') this.#changes.set(number, record.change);
    else if (record.type === 'forgotten') this.#changes.delete(number);
    else this.horizon = Math.max(this.horizon, number);
  }

  /** Those that are not forgotten, in order. */
  get changes(): Change[] {
    return [...this.#changes.values()].sort((a, b) => a.number - b.number);
  }
}
