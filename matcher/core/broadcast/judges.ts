import type { PresentVisits } from '../kinds/present-visits.ts';
import type { PresentFinder } from '../kinds/tracker.ts';
import type { Rule } from '../rules/rule.ts';
import type { Broadcast, NumberedAnnouncement } from './broadcast.ts';

/** What it takes to judge a subject for a broadcast. */
export interface Judge {
  readonly rule: Rule;
  readonly find: PresentFinder<NumberedAnnouncement>;
  /** The number of each announcement's fence, or `EVERYWHERE`. */
  readonly fences: readonly number[];
}

export type VisitedFences = Pick<PresentVisits, 'countAt' | 'fenceAt'>;

/** Stands for the fence of an announcement of readings, which any subject may have. */
export const EVERYWHERE = -1;

const NONE: readonly never[] = [];
const byAge = (a: Broadcast, b: Broadcast): number => a.announcements[0].id - b.announcements[0].id;

/** Of the broadcasts that have not judged everyone. They are filed by fence, so a subject costs only those around it. */
export class Judges {
  private readonly byBroadcast = new Map<Broadcast, Judge>();
  /** Made when it is needed. Each list is oldest first. */
  private byFence: Map<number, Broadcast[]> | undefined;
  private readonly visited: VisitedFences;

  constructor(visited: VisitedFences) {
    this.visited = visited;
  }

  get(broadcast: Broadcast): Judge | undefined {
    return this.byBroadcast.get(broadcast);
  }

  set(broadcast: Broadcast, judge: Judge): void {
    this.byBroadcast.set(broadcast, judge);
    this.byFence = undefined;
  }

  delete(broadcast: Broadcast): void {
    const { byFence } = this;
    for (const fence of this.get(broadcast)?.fences ?? NONE)
      byFence?.set(fence, byFence.get(fence)?.filter((other) => other !== broadcast) ?? []);
    this.byBroadcast.delete(broadcast);
    if (this.byBroadcast.size === 0) this.byFence = undefined;
  }

  /** Those that may find something of the subject, oldest first. */
  concerning(slot: number): readonly Broadcast[] {
    this.byFence ??= this.file();
    let found: readonly Broadcast[] = this.byFence.get(EVERYWHERE) ?? NONE;
    let joined: Set<Broadcast> | undefined;
    for (let index = 0; index < this.visited.countAt(slot); index++) {
      const more = this.byFence.get(this.visited.fenceAt(slot, index)) ?? NONE;
      if (found.length === 0) found = more;
      else if (more.length > 0) {
        joined ??= new Set(found);
        for (const broadcast of more) joined.add(broadcast);
      }
    }
    return joined === undefined ? found : [...joined].sort(byAge);
  }

  private file(): Map<number, Broadcast[]> {
    const byFence = new Map<number, Broadcast[]>();
    for (const [broadcast, { fences }] of [...this.byBroadcast].sort(([a], [b]) => byAge(a, b))) {
      for (const fence of fences) {
        const filed = byFence.get(fence);
        if (filed === undefined) byFence.set(fence, [broadcast]);
        else if (filed.at(-1) !== broadcast) filed.push(broadcast);
      }
    }
    return byFence;
  }
}
