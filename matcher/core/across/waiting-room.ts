/**
 * One source's matches that are not decided yet, in a queue for each subscription:
 *
 *     roaming-offer   09:58 ─ 10:01 ─ 10:01 ─ 10:04      the head waits for usage's clock, and the rest for the head
 *
 * A queue is in the order of its source's turns, so one subject's matches keep their order, and meet their
 * cooldowns in it. Checkpoints hold the matches in segments, in the order in which they came.
 */

import type { JsonObject } from '../../../shared/json.ts';
import { type SubjectKey, toSubjectKey } from '../../../shared/subject.ts';
import type { Crossing } from '../crossing.ts';
import type { Match } from '../match.ts';
import type { Segment, StoredSegments, SubjectTest } from './segments.ts';
import { type Question, Terms } from './terms.ts';

const SEGMENT_MATCHES = 256;

/** A match that has not met its cooldown yet. */
export interface Candidate {
  readonly match: Match;
  readonly cooldownMs: number;
  /** Undefined if it is decided, and at most waits for its subscription's earlier matches. */
  readonly question: Question | undefined;
}

export interface Waiting extends Candidate {
  /** Where its source's clock stood when it fired. That is its own time, unless it is late or came in a stall. */
  readonly turnMs: number;
  /** Rises with each batch of matches that any source hands in. */
  readonly batch: number;
  readonly segment: MatchSegment;
}

/** JSON has null in place of an infinite number. */
type StoredMatch = [
  match: Match,
  cooldownMs: number | null,
  turnMs: number,
  batch: number,
  termsId?: number,
  known?: JsonObject,
  crossing?: (Pick<Crossing, 'includes'> & { low: number | null; high: number | null }) | null,
];

class TermsSegment implements Segment {
  readonly id: number;
  readonly terms: Terms;
  isChanged = true;
  users = 0;

  constructor(id: number, terms: Terms) {
    this.id = id;
    this.terms = terms;
  }

  encode(): Buffer {
    return Buffer.from(this.terms.json);
  }
}

class MatchSegment implements Segment {
  readonly id: number;
  isChanged = true;
  addedCount = 0;
  /** Each with the terms of its question. */
  readonly matches = new Map<Waiting, TermsSegment | undefined>();

  constructor(id: number) {
    this.id = id;
  }

  encode(isWanted: SubjectTest): Buffer {
    const rows: StoredMatch[] = [];
    for (const [{ match, cooldownMs, turnMs, batch, question }, terms] of this.matches) {
      if (!isWanted(toSubjectKey(match.subject))) continue;
      if (question === undefined) rows.push([match, cooldownMs, turnMs, batch]);
      else rows.push([match, cooldownMs, turnMs, batch, terms?.id, question.known, question.crossing]);
    }
    return Buffer.from(JSON.stringify(rows));
  }
}

type Place = Pick<Waiting, 'turnMs' | 'batch'>;

export const byPlace = (a: Place, b: Place): number => a.turnMs - b.turnMs || a.batch - b.batch;

class Queue {
  private items: Waiting[] = [];
  private start = 0;
  private isSorted = true;

  get size(): number {
    return this.items.length - this.start;
  }

  at(index: number): Waiting | undefined {
    // A long advance hands in its matches in parts, each in order of time but with other subjects. So does a broadcast.
    if (!this.isSorted) this.keep(this.all().sort(byPlace));
    this.isSorted = true;
    return this.items[this.start + index];
  }

  all(): Waiting[] {
    return this.items.slice(this.start);
  }

  keep(items: Waiting[]): void {
    this.items = items;
    this.start = 0;
  }

  push(waiting: Waiting): void {
    if (this.size > 0 && byPlace(waiting, this.items[this.items.length - 1]) < 0) this.isSorted = false;
    this.items.push(waiting);
  }

  take(count: number): Waiting[] {
    const taken = this.items.slice(this.start, this.start + count);
    this.start += count;
    if (this.start > this.size) this.keep(this.all());
    return taken;
  }
}

export class WaitingRoom {
  size = 0;
  readonly matchSegments = new Set<MatchSegment>();
  /** By their JSON. */
  readonly termsSegments = new Map<string, TermsSegment>();
  /** By subscription serial. None is empty. */
  private readonly queues = new Map<number, Queue>();
  private filling: MatchSegment | undefined = undefined;
  private nextId = 0;

  constructor(storedTerms: StoredSegments = [], storedMatches: StoredSegments = []) {
    const termsById = new Map(storedTerms.map(([id, bytes]) => [id, new Terms(bytes.toString())]));
    for (const [id, terms] of termsById) this.termsSegments.set(terms.json, new TermsSegment(id, terms));
    for (const [id, bytes] of storedMatches) {
      const segment = new MatchSegment(id);
      const rows: StoredMatch[] = JSON.parse(bytes.toString());
      for (const [match, cooldownMs, turnMs, batch, termsId = -1, known = {}, ends] of rows) {
        const terms = termsById.get(termsId);
        const crossing = ends
          ? { ...ends, low: ends.low ?? -Infinity, high: ends.high ?? Infinity }
          : undefined;
        const question = terms && { terms, known, crossing };
        this.enter({ match, cooldownMs: cooldownMs ?? Infinity, question, turnMs, batch, segment });
      }
    }
    // An heir may have none of the matches that some terms were for.
    for (const [json, { users }] of this.termsSegments) if (users === 0) this.termsSegments.delete(json);
    for (const segment of [...this.matchSegments, ...this.termsSegments.values()]) segment.isChanged = false;
    for (const [id] of [...storedTerms, ...storedMatches]) this.nextId = Math.max(this.nextId, id + 1);
  }

  /** The subscriptions that have matches here, in order of serial. */
  serials(): number[] {
    return [...this.queues.keys()].sort((a, b) => a - b);
  }

  sizeOf(serial: number): number {
    return this.queues.get(serial)?.size ?? 0;
  }

  /** A subscription's first match, or with `index` a later one. */
  peek(serial: number, index = 0): Waiting | undefined {
    return this.queues.get(serial)?.at(index);
  }

  /** Infinity if nothing waits. */
  earliestTurnMs(): number {
    let earliestMs = Infinity;
    for (const queue of this.queues.values())
      earliestMs = Math.min(earliestMs, queue.at(0)?.turnMs ?? Infinity);
    return earliestMs;
  }

  awaitedTags(): string[] {
    return [...this.termsSegments.values()].flatMap(({ terms }) => terms.body.awaited);
  }

  add({ match, cooldownMs, question }: Candidate, turnMs: number, batch: number): void {
    if (this.filling === undefined || this.filling.addedCount === SEGMENT_MATCHES)
      this.filling = new MatchSegment(this.nextId++);
    this.enter({ match, cooldownMs, question, turnMs, batch, segment: this.filling });
  }

  /** Takes the subscription's first match, and those that fired with it: a cooldown judges an instant whole. */
  takeInstant(serial: number): Waiting[] {
    const queue = this.queues.get(serial);
    const first = queue?.at(0);
    if (queue === undefined || first === undefined) return [];
    const isWithFirst = (other: Waiting | undefined): boolean =>
      other?.batch === first.batch && other.match.timeMs === first.match.timeMs;
    let count = 1;
    while (isWithFirst(queue.at(count))) count++;
    const taken = queue.take(count);
    this.leave(serial, taken);
    return taken;
  }

  drop(serial: number, isDropped: (waiting: Waiting) => boolean = () => true): void {
    const queue = this.queues.get(serial);
    const all = queue?.all() ?? [];
    queue?.keep(all.filter((waiting) => !isDropped(waiting)));
    this.leave(serial, all.filter(isDropped));
  }

  /** Replaces each match and its question by what `revise` returns, if anything. They keep their places. */
  revise(
    revise: (match: Match, question: Question) => { match: Match; question: Question } | undefined,
  ): void {
    for (const segment of this.matchSegments) {
      for (const [waiting, terms] of segment.matches) {
        const revised = waiting.question && revise(waiting.match, waiting.question);
        if (revised === undefined) continue;
        Object.assign(waiting, revised);
        segment.matches.set(waiting, this.shareTerms(revised.question.terms));
        segment.isChanged = true;
        this.releaseTerms(terms);
      }
    }
  }

  erase(subjects: ReadonlySet<SubjectKey>): void {
    for (const serial of this.serials())
      this.drop(serial, ({ match }) => subjects.has(toSubjectKey(match.subject)));
  }

  private enter(waiting: Waiting): void {
    const { match, segment, question } = waiting;
    const queue = this.queues.get(match.subscriptionSerial) ?? new Queue();
    this.queues.set(match.subscriptionSerial, queue);
    queue.push(waiting);
    this.size++;
    segment.matches.set(waiting, question && this.shareTerms(question.terms));
    segment.addedCount++;
    segment.isChanged = true;
    this.matchSegments.add(segment);
  }

  private shareTerms(terms: Terms): TermsSegment {
    const segment = this.termsSegments.get(terms.json) ?? new TermsSegment(this.nextId++, terms);
    this.termsSegments.set(terms.json, segment);
    segment.users++;
    return segment;
  }

  private releaseTerms(segment: TermsSegment | undefined): void {
    if (segment !== undefined && --segment.users === 0) this.termsSegments.delete(segment.terms.json);
  }

  /** For matches that have been taken out of their queue. */
  private leave(serial: number, left: readonly Waiting[]): void {
    if (this.sizeOf(serial) === 0) this.queues.delete(serial);
    this.size -= left.length;
    for (const waiting of left) {
      const { segment } = waiting;
      this.releaseTerms(segment.matches.get(waiting));
      segment.matches.delete(waiting);
      segment.isChanged = true;
      if (segment.matches.size === 0) this.matchSegments.delete(segment);
    }
  }
}
