import { compactRuns, type MatchRun } from '../../../shared/status/match-runs.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import { BLOCK_SLOTS } from '../state/block.ts';
import type { Steps } from '../state/steps.ts';
import type { Subjects } from '../state/subjects.ts';
import type { Broadcast, NumberedAnnouncement } from './broadcast.ts';

/** What a source's head says of its broadcasts. */
export interface BroadcastsHead {
  lastId: number;
  open: Broadcast[];
  cut: [subscriptionSerial: number, runs: MatchRun[]][];
}

/** One source's broadcasts that have not ended, and what checkpoints keep of those that were cut short. */
export class OpenBroadcasts {
  /** Oldest first. */
  list: readonly Broadcast[];
  /** Of the newest announcement that there has been. */
  lastId: number;
  readonly byId = new Map<number, { broadcast: Broadcast; announcement: NumberedAnnouncement }>();
  private readonly cut: Map<number, MatchRun[]>;
  private readonly subjects: Subjects;

  constructor(subjects: Subjects, { lastId, open, cut }: BroadcastsHead = { lastId: 0, open: [], cut: [] }) {
    this.subjects = subjects;
    this.lastId = lastId;
    this.list = open;
    this.cut = new Map(cut);
    for (const broadcast of open)
      for (const announcement of broadcast.announcements)
        this.byId.set(announcement.id, { broadcast, announcement });
  }

  /** Opens the broadcast, if this is its first announcement. */
  add(broadcast: Broadcast, unnumbered: Omit<NumberedAnnouncement, 'id'>): void {
    const announcement = { ...unnumbered, id: ++this.lastId };
    if (broadcast.announcements.push(announcement) === 1) this.list = [...this.list, broadcast];
    this.byId.set(announcement.id, { broadcast, announcement });
    broadcast.judgedBelow = 0;
  }

  remove(broadcast: Broadcast): void {
    this.list = this.list.filter((other) => other !== broadcast);
    for (const { id } of broadcast.announcements) this.byId.delete(id);
    if (this.list.length === 0) this.subjects.findings.free();
  }

  /** Notes that the rest of its matches will never be made. */
  noteCut(broadcast: Broadcast): void {
    const serial = broadcast.template.subscriptionSerial;
    this.cut.set(serial, compactRuns([...(this.cut.get(serial) ?? []), this.runOf(broadcast)]));
  }

  forgetCuts(subscriptionSerial: number): void {
    this.cut.delete(subscriptionSerial);
  }

  /** The times at which a subscription may lack matches, since a broadcast is open or was cut short. */
  unmadeRuns(): [subscriptionSerial: number, runs: MatchRun[]][] {
    return [
      ...this.cut,
      ...this.list.map((broadcast): [number, MatchRun[]] => [
        broadcast.template.subscriptionSerial,
        [this.runOf(broadcast)],
      ]),
    ];
  }

  /** Undefined if there has never been one. */
  head(): BroadcastsHead | undefined {
    return this.lastId === 0 ? undefined : { lastId: this.lastId, open: [...this.list], cut: [...this.cut] };
  }

  /** An heir's subjects keep their order and take the first slots, so a cursor becomes the count of those below it. */
  *bequeath(isHeirs: (subject: SubjectKey) => boolean): Steps<BroadcastsHead | undefined> {
    const { table } = this.subjects;
    const cursors = new Set(this.list.flatMap(({ sentBelow, judgedBelow }) => [sentBelow, judgedBelow]));
    const moved = new Map<number, number>();
    for (let slot = 0, count = 0; moved.size < cursors.size; slot++) {
      if (cursors.has(slot)) moved.set(slot, count);
      if (table.has(slot) && isHeirs(table.keyAt(slot))) count++;
      if (slot % BLOCK_SLOTS === 0) yield;
    }
    const open = this.list.map((broadcast) => ({
      ...broadcast,
      sentBelow: moved.get(broadcast.sentBelow) ?? 0,
      judgedBelow: moved.get(broadcast.judgedBelow) ?? 0,
    }));
    const head = this.head();
    return head && { ...head, open };
  }

  /** How many matches it has is not known until all are made, so the run counts the most that it can have. */
  private runOf({ template: { timeMs }, announcements }: Broadcast): MatchRun {
    return [timeMs, timeMs, this.subjects.table.end * announcements.length];
  }
}
