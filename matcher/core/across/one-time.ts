/**
 * One time across a shard's sources, each of which runs on its own clock. A match sees another source's live tags
 * as they stood at its own time, whichever of the two is ahead:
 *
 *     the reader is ahead         its match waits in a `WaitingRoom`, until the other source can no longer change it
 *     the tag's source is ahead   the tag keeps its `PastValues`, until the reader can no longer ask for them
 *
 * Both follow from the log alone and are checkpointed, under the keys `across` and `across/…`. A shard in which
 * nothing reads across sources has neither.
 */

import type { StallCheck } from '../../../shared/shard-log/entry.ts';
import { type SubjectKey, toSubjectKey } from '../../../shared/subject.ts';
import type { Broadcast } from '../broadcast/broadcast.ts';
import type { SourceBroadcasts } from '../broadcast/source-broadcasts.ts';
import { EXACT_MS } from '../live/chains.ts';
import type { LiveTags } from '../live/live-tags.ts';
import type { Match } from '../match.ts';
import type { AppliedChange } from '../rules/rule-book.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import type { SourceState } from '../source-state.ts';
import type { Steps } from '../state/steps.ts';
import type { GetState, PutState } from '../state/store.ts';
import { PastValues } from './past-values.ts';
import { type Segment, SegmentKeys, type SegmentsByOwner, type SubjectTest } from './segments.ts';
import { SourceWaits } from './source-waits.ts';
import { noteCheck, type SourceChecks } from './stall-checks.ts';
import { tiesAt } from './ties.ts';
import { type Candidate, type Waiting, WaitingRoom } from './waiting-room.ts';

const HEAD_KEY = 'across';
/** For each source in each shard. Past it, the oldest of the subscription that has most are decided as things stand. */
const MAX_WAITING_MATCHES = 1_000_000;

interface Head {
  nextBatch: number;
  checks: [sourceSerial: number, checks: SourceChecks][];
  pasts: [tagSerial: number, fromMs: number, overflowedThroughMs: number][];
  segments: SegmentKeys['ids'];
}

/** A source, as far as it matters here. */
export interface TimedSource {
  readonly state: SourceState;
  readonly waits: SourceWaits;
  readonly broadcasts: Pick<SourceBroadcasts, 'stopWaiting'>;
  /** Puts decided matches of one instant before their cooldowns, and sends them on. */
  release(candidates: readonly Candidate[]): void;
}

export class OneTime {
  maxWaiting = MAX_WAITING_MATCHES;
  private readonly sources: ReadonlyMap<number, TimedSource>;
  private readonly liveTags: LiveTags;
  private readonly keys: SegmentKeys;
  /** By source serial, and only while something waits. */
  private readonly checks: Map<number, SourceChecks>;
  private config: ShardConfig;
  private overflowCount = 0;
  private nextBatch: number;
  private isStored: boolean;

  /** `sources` is the shard's own map, by serial. `liveTags` must have the config already. */
  constructor(
    config: ShardConfig,
    sources: ReadonlyMap<number, TimedSource>,
    liveTags: LiveTags,
    stored: GetState,
  ) {
    const head: Partial<Head> = JSON.parse(stored(HEAD_KEY)?.toString() ?? '{}');
    this.config = config;
    this.sources = sources;
    this.liveTags = liveTags;
    this.keys = new SegmentKeys(head.segments);
    this.checks = new Map(head.checks);
    this.nextBatch = head.nextBatch ?? 0;
    this.isStored = head.segments !== undefined;
    for (const tracker of liveTags.all()) {
      const row = head.pasts?.find(([serial]) => serial === tracker.config.serial);
      if (row === undefined) continue;
      tracker.past = new PastValues(row[1], this.keys.read(`past/${row[0]}`, stored));
      tracker.past.overflowedThroughMs = row[2];
    }
  }

  /** For a source that the shard is about to add. */
  openWaits(sourceId: string, serial: number, stored: GetState): SourceWaits {
    const { config, keys } = this;
    const room = new WaitingRoom(
      keys.read(`terms/${serial}`, stored),
      keys.read(`matches/${serial}`, stored),
    );
    const waits = new SourceWaits(sourceId, room, this.liveTags, () => this.nextBatch++);
    waits.configure(config, tiesAt(config.book, config.number), []);
    return waits;
  }

  /**
   * Comes before the live tags take the config. A tag that it deletes or starts afresh will hear of no more events, so
   * the matches that wait for it take its values as they stand. They still wait for their other tags, and their turn.
   */
  readEndingTags({ book, number }: ShardConfig): void {
    const ending = [...this.config.book.entities['live-tag'].allAt(this.config.number)].flatMap(
      ([name, { serial }]) => (book.entities['live-tag'].at(name, number)?.serial === serial ? [] : name),
    );
    if (ending.length === 0) return;
    for (const { state, waits } of this.sources.values()) {
      const read = this.liveTags.readerFor(state);
      waits.room.revise((match, question) => {
        const { terms } = question;
        if (!terms.body.awaited.some((tag) => ending.includes(tag))) return undefined;
        const subject = toSubjectKey(match.subject);
        return terms.answerEarly(match, question, ending, (tag) => read(tag, subject, match.timeMs));
      });
    }
  }

  /** Comes before any source takes the config, since that can fire matches. */
  configure(config: ShardConfig, changes: readonly AppliedChange[]): void {
    const ties = tiesAt(config.book, config.number);
    this.config = config;
    for (const { waits } of this.sources.values()) waits.configure(config, ties, changes);
  }

  erase(subjects: ReadonlySet<SubjectKey>): void {
    for (const { waits } of this.sources.values()) waits.room.erase(subjects);
    for (const { past } of this.liveTags.all()) past?.erase(subjects);
  }

  dropSubscription(serial: number): void {
    for (const { waits } of this.sources.values()) waits.room.drop(serial);
  }

  noteCheck(sourceSerial: number, check: StallCheck): void {
    noteCheck(this.checksOf(sourceSerial), check, this.nextBatch);
  }

  /** What has fired so far need not wait for these sources. */
  clear(sourceSerials: Iterable<number>): void {
    for (const serial of sourceSerials) this.checksOf(serial).clearedBeforeBatch = this.nextBatch;
  }

  /**
   * Decides the matches that need wait no longer.
   * Returns false if it stopped early, at about `maxMatches`, and must then be called again.
   */
  decideDue(maxMatches: number): boolean {
    let count = 0;
    for (const source of this.sources.values()) {
      const { room } = source.waits;
      const isDue = (waiting: Waiting | undefined): boolean =>
        waiting !== undefined && this.sourcesHolding(waiting).length === 0;
      if (room.size === 0) continue;
      for (const serial of room.serials()) {
        while (isDue(room.peek(serial))) {
          if (count >= maxMatches) return false;
          count += this.decideInstant(source, serial);
        }
      }
      while (room.size > this.maxWaiting) {
        const [fullest] = room.serials().sort((a, b) => room.sizeOf(b) - room.sizeOf(a));
        while (room.size > this.maxWaiting && room.sizeOf(fullest) > 0)
          this.overflowCount += this.decideInstant(source, fullest);
      }
    }
    for (const { broadcasts } of this.sources.values())
      broadcasts.stopWaiting((broadcast) => this.sourcesHoldingBroadcast(broadcast).length > 0);
    this.keepWhatIsNeeded();
    return true;
  }

  /** Call it once a new shard has its sources. A checkpoint that has past values goes on with them as they are. */
  startPasts(): void {
    if (!this.isStored) this.keepWhatIsNeeded();
  }

  /** Starts the past values of each tag that another source reads, and drops what no reader can ask for any more. */
  private keepWhatIsNeeded(): void {
    const neededFromMs = new Map<string, number>();
    let isAnyWaiting = false;
    for (const { state, waits } of this.sources.values()) {
      // A late event fires a match from before the clock.
      const fromMs = Math.min(state.clockMs, waits.room.earliestTurnMs()) - EXACT_MS;
      for (const tag of [...waits.tags, ...waits.room.awaitedTags()])
        neededFromMs.set(tag, Math.min(fromMs, neededFromMs.get(tag) ?? Infinity));
      isAnyWaiting ||= waits.room.size > 0 || state.broadcasts.list.some(({ waiting }) => waiting !== null);
    }
    this.liveTags.keepPasts(neededFromMs);
    if (!isAnyWaiting) this.checks.clear();
  }

  /** How often, since the last call, a match has had to do without exact values for lack of room. */
  takeOverflowCount(): number {
    let count = this.overflowCount;
    this.overflowCount = 0;
    for (const past of this.liveTags.all().flatMap((tracker) => tracker.past ?? [])) {
      count += past.missCount;
      past.missCount = 0;
    }
    return count;
  }

  /** By source id: the serials of the subscriptions that it holds up. */
  waitingFor(): [sourceId: string, subscriptionSerials: number[]][] {
    const held = new Map<string, Set<number>>();
    const add = (id: string, serial: number) => held.set(id, (held.get(id) ?? new Set()).add(serial));
    for (const { state, waits } of this.sources.values()) {
      const { room } = waits;
      for (const broadcast of state.broadcasts.list)
        for (const id of this.sourcesHoldingBroadcast(broadcast))
          add(id, broadcast.template.subscriptionSerial);
      for (const serial of room.serials()) {
        const ends = [0, room.sizeOf(serial) - 1].flatMap((index) => room.peek(serial, index) ?? []);
        const holding = ends.flatMap((waiting) => this.sourcesHolding(waiting));
        // Between two steps of `decideDue` nothing holds them, yet they have not been made.
        const awaited = ends
          .flatMap(({ question }) => question?.terms.body.awaited ?? [])
          .flatMap((tag) => this.liveTags.sourceOf(tag) ?? []);
        for (const id of holding.length > 0 ? holding : awaited) add(id, serial);
      }
    }
    return [...held].map(([id, serials]) => [id, [...serials]]);
  }

  *checkpoint(put: PutState): Steps {
    yield* this.keys.checkpoint(this.segments(), put);
    const head = this.encodeHead(this.keys.ids);
    if (head !== null || this.isStored) put(HEAD_KEY, head);
    this.isStored = head !== null;
  }

  *bequeath(isHeirs: SubjectTest, put: PutState): Steps {
    const head = this.encodeHead(yield* this.keys.bequeath(this.segments(), isHeirs, put));
    if (head !== null) put(HEAD_KEY, head);
  }

  private sourcesHolding({ match, question, batch }: Waiting): string[] {
    return this.sourcesChanging(question?.terms.body.awaited ?? [], match, batch);
  }

  private sourcesHoldingBroadcast({ foreignTags, template, waiting }: Broadcast): string[] {
    return waiting === null ? [] : this.sourcesChanging(foreignTags, template, waiting.batch);
  }

  /** The sources that can still change what the match sees, and are neither paused nor known to be drained. */
  private sourcesChanging(awaitedTags: readonly string[], match: Match, batch: number): string[] {
    const { book, number } = this.config;
    return awaitedTags.flatMap((tag) => {
      const id = this.liveTags.sourceOf(tag);
      if (id === undefined || id === match.source || this.liveTags.isFinalAt(tag, match.timeMs)) return [];
      const source = book.entities.source.at(id, number);
      if (source === undefined || source.body.paused) return [];
      const isCleared = batch < (this.checks.get(source.serial)?.clearedBeforeBatch ?? 0);
      return isCleared ? [] : id;
    });
  }

  private checksOf(sourceSerial: number): SourceChecks {
    const checks = this.checks.get(sourceSerial) ?? { seen: [], clearedBeforeBatch: 0 };
    this.checks.set(sourceSerial, checks);
    return checks;
  }

  /** Returns how many matches that was. */
  private decideInstant(source: TimedSource, subscriptionSerial: number): number {
    const taken = source.waits.room.takeInstant(subscriptionSerial);
    const read = this.liveTags.readerFor(source.state);
    const decided = taken.flatMap(({ match: draft, cooldownMs, question }) => {
      const subject = toSubjectKey(draft.subject);
      const match = question
        ? question.terms.decide(draft, question, (tag) => read(tag, subject, draft.timeMs))
        : draft;
      return match === undefined ? [] : { match, cooldownMs, question: undefined };
    });
    source.release(decided);
    return taken.length;
  }

  private segments(): SegmentsByOwner {
    const owners = new Map<string, Iterable<Segment>>();
    for (const [serial, { waits }] of this.sources) {
      owners.set(`terms/${serial}`, waits.room.termsSegments.values());
      owners.set(`matches/${serial}`, waits.room.matchSegments);
    }
    for (const { config, past } of this.liveTags.all())
      owners.set(`past/${config.serial}`, past?.segments ?? []);
    return owners;
  }

  /** Null if there is nothing to keep. */
  private encodeHead(segments: Head['segments']): Buffer | null {
    const pasts: Head['pasts'] = this.liveTags
      .all()
      .flatMap(({ config, past }) => (past ? [[config.serial, past.fromMs, past.overflowedThroughMs]] : []));
    if (pasts.length === 0 && Object.keys(segments).length === 0) return null;
    const head: Head = { nextBatch: this.nextBatch, checks: [...this.checks], pasts, segments };
    return Buffer.from(JSON.stringify(head));
  }
}
