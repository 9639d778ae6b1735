import { hashSubject } from '../../../shared/subject.ts';

const BUCKETS = 2048;
/** More than a pack has events, unless one record holds very many. Those beyond it are spelt out each time. */
const MAX_REMEMBERED = 1536;

/** Numbers a pack's stations in order of first mention. A `Map` would be grown afresh for every pack. */
export class StationNumbers {
  size = 0;
  /** Open addressing: a station's number plus one. */
  private readonly buckets = new Uint16Array(BUCKETS);
  private readonly ids: string[] = [];

  /** A station that is new gets the next number. */
  numberOf(id: string): number {
    const { buckets, ids } = this;
    let bucket = hashSubject(id) % BUCKETS;
    for (; buckets[bucket] !== 0; bucket = (bucket + 1) % BUCKETS) {
      if (ids[buckets[bucket] - 1] === id) return buckets[bucket] - 1;
    }
    if (this.size < MAX_REMEMBERED) {
      ids[this.size] = id;
      buckets[bucket] = this.size + 1;
    }
    return this.size++;
  }

  clear(): void {
    this.buckets.fill(0);
    this.size = 0;
  }
}
