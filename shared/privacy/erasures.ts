/**
 * Who has been erased, and when. Kafka cannot forget one record, so whatever reads a topic again asks here before it
 * shows or matches what it finds. The lists are stored sealed, and are opened only when a question reaches back to them.
 */
import type { Change } from '../config/change.ts';
import type { Queryable } from '../database/database.ts';
import { unseal } from '../sealing/seal.ts';
import { type SubjectKey, subjectOf, toSubjectKey } from '../subject.ts';

/** A shorter subject counts only as a whole word, or "ann" would be found in "channel". */
const MIN_DISTINCTIVE_LENGTH = 8;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;

export interface Erasure {
  job: string;
  /** The number of the change that recorded it. */
  number: number;
  atMs: number;
}

export class Erasures {
  /** The time of the last one. Nothing that was written later is covered by any. */
  newestMs = -Infinity;
  #lastNumber = 0;
  readonly #lists = new Map<string, Erasure & { sealed: string }>();
  /** All lists from this time on are in `#lastOfSubject`. */
  #openFromMs = Infinity;
  readonly #lastOfSubject = new Map<SubjectKey, Erasure>();
  readonly #lengths = new Set<number>();

  static of(subjects: readonly string[]): Erasures {
    const erasures = new Erasures();
    erasures.#open({ job: '', number: 0, atMs: Infinity, sealed: JSON.stringify(subjects) });
    return erasures;
  }

  /** Takes every change of the config, in order, and passes over those that are no record of an erasure. */
  apply({ number, kind, key, value }: Change): void {
    if (kind !== 'safeguard' || number <= this.#lastNumber) return;
    this.#lastNumber = number;
    if (value?.type === 'erased') {
      const list = { job: key.split('/')[1], number, atMs: value.atMs, sealed: value.subjects };
      this.#lists.set(key, list);
      this.newestMs = Math.max(this.newestMs, list.atMs);
      if (list.atMs >= this.#openFromMs) this.#open(list);
    } else if (this.#lists.delete(key)) {
      this.#lastOfSubject.clear();
      this.#openFromMs = Infinity;
    }
  }

  async catchUp(db: Queryable): Promise<this> {
    const changes = await db.query<Change>(
      "SELECT number, kind, key, value FROM outbox WHERE kind = 'safeguard' AND key LIKE 'erased/%' AND number > $1 ORDER BY number",
      [this.#lastNumber],
    );
    for (const change of changes) this.apply(change);
    return this;
  }

  /** The subject's last erasure, if that came at or after `sinceMs`. */
  find(subject: SubjectKey, sinceMs = -Infinity): Erasure | undefined {
    this.#openFrom(sinceMs);
    const erasure = this.#lastOfSubject.get(subject);
    return erasure && erasure.atMs >= sinceMs ? erasure : undefined;
  }

  /** Whether text that could not be parsed, or need not be, holds a subject who was erased at or after `sinceMs`. */
  areNamedIn(text: string, sinceMs = -Infinity): boolean {
    this.#openFrom(sinceMs);
    const isEdge = (index: number): boolean => !WORD_CHARACTER.test(text[index] ?? '');
    for (const length of this.#lengths) {
      for (let start = 0, end = length; end <= text.length; start++, end++) {
        if (!this.find(toSubjectKey(text.slice(start, end)), sinceMs)) continue;
        if (length >= MIN_DISTINCTIVE_LENGTH || (isEdge(start - 1) && isEdge(end))) return true;
      }
    }
    return false;
  }

  /** Everyone whom the changes from `number` on erased. */
  subjectsFrom(number: number): string[] {
    this.#openFrom(-Infinity);
    return [...this.#lastOfSubject].flatMap(([key, last]) => (last.number >= number ? subjectOf(key) : []));
  }

  #openFrom(sinceMs: number): void {
    if (sinceMs >= this.#openFromMs) return;
    const closed = [...this.#lists.values()].filter(({ atMs }) => atMs < this.#openFromMs);
    for (const list of closed) if (list.atMs >= sinceMs) this.#open(list);
    // Just past the newest list that stays closed, so that earlier and earlier questions seldom come this far.
    this.#openFromMs = closed.reduce(
      (from, { atMs }) => (atMs < sinceMs ? Math.max(from, atMs + 1) : from),
      -Infinity,
    );
  }

  #open({ sealed, ...erasure }: Erasure & { sealed: string }): void {
    for (const subject of JSON.parse(unseal(sealed)) as string[]) {
      const key = toSubjectKey(subject);
      if ((this.#lastOfSubject.get(key)?.number ?? -1) < erasure.number)
        this.#lastOfSubject.set(key, erasure);
      this.#lengths.add(subject.length);
    }
  }
}
