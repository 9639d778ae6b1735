import { subjectOf } from '../../../shared/subject.ts';
import type { SourceWaits } from '../across/source-waits.ts';
import { bill, SHARED } from '../billing.ts';
import type { Emitter, Fired, MatchSink } from '../emitter.ts';
import type { Rule } from '../rules/rule.ts';
import type { SourceState } from '../source-state.ts';
import { type Broadcast, candidateOf, lastIdOf, lineBefore } from './broadcast.ts';
import type { Finding } from './findings.ts';
import { Judges, type VisitedFences } from './judges.ts';

/** A subject with more records than this has its matches sent at once, whether their topic has room or not. */
const MAX_RECORDS = 32;

export interface TellerContext {
  readonly state: SourceState;
  readonly emitter: Emitter;
  readonly waits: SourceWaits;
  readonly sink: MatchSink;
  readonly visited: VisitedFences;
}

/** Takes one subject through a source's broadcasts: judges it, keeps what was found, and sends that. */
export class Teller {
  readonly judges: Judges;
  /** Opened since the emitter's last flush. Their matches go through it, as a cooldown judges an instant whole. */
  readonly fresh = new Set<Broadcast>();
  private readonly context: TellerContext;

  constructor(context: TellerContext) {
    this.context = context;
    this.judges = new Judges(context.visited);
  }

  /** Judges the subject for every broadcast, after which it may change. */
  judgeForAll(slot: number): void {
    const { broadcasts, subjects } = this.context.state;
    if (subjects.findings.markOf(slot) === broadcasts.lastId) return;
    const overflowing = this.judges.concerning(slot).filter((broadcast) => !this.keep(broadcast, slot));
    subjects.findings.setMark(slot, broadcasts.lastId);
    subjects.changed.touch(slot);
    for (const broadcast of overflowing) this.sendKept(slot, this.lineThrough(broadcast));
  }

  /** Judges the subject, and moves `judgedBelow` past it. The broadcast must have nothing to find on the way. */
  judgeNext(broadcast: Broadcast, slot: number): void {
    const isKnown = this.context.state.subjects.table.has(slot);
    // What goes to the waiting room must follow the subject's matches of earlier broadcasts.
    if (isKnown && broadcast.waiting !== null) this.judgeForAll(slot);
    const hasRoom = this.keep(broadcast, slot);
    broadcast.judgedBelow = slot + 1;
    if (hasRoom) return;
    this.judgeForAll(slot);
    this.sendKept(slot, this.lineThrough(broadcast));
  }

  /** Sends all that the broadcast has for the subject. It must be first in line. Returns how many matches that was. */
  send(broadcast: Broadcast, slot: number): number {
    const found = this.judge(broadcast, slot);
    if (this.context.state.subjects.findings.holds(slot)) found.push(...this.take(broadcast, slot));
    if (found.length > 0) this.sendFound(broadcast, found, slot);
    return found.length;
  }

  /** Sends what was kept of the subject for these broadcasts. */
  sendKept(slot: number, line: readonly Broadcast[]): void {
    if (!this.context.state.subjects.findings.holds(slot)) return;
    for (const broadcast of line) {
      const found = this.take(broadcast, slot);
      if (found.length > 0) this.sendFound(broadcast, found, slot);
    }
  }

  /** Hands the subject's matches to the emitter, which makes the broadcast whole there and then. */
  emit(broadcast: Broadcast, slot: number): void {
    for (const candidate of this.ask(broadcast, slot)) this.context.emitter.add(candidate);
  }

  /** Returns false if the subject has too many records then. */
  private keep(broadcast: Broadcast, slot: number): boolean {
    const { state, waits, emitter, sink } = this.context;
    const { waiting, template, cooldownMs } = broadcast;
    if (waiting !== null) {
      const candidates = this.ask(broadcast, slot);
      if (candidates.length > 0) this.sendKept(slot, this.lineThrough(broadcast));
      for (const candidate of candidates) waits.room.add(candidate, waiting.turnMs, waiting.batch);
      return true;
    }
    const { subscriptionSerial: serial, timeMs } = template;
    let hasRoom = true;
    for (const finding of this.judge(broadcast, slot)) {
      // A cooldown starts only when the match is sent, but the one that suppresses it may be gone by then.
      if (cooldownMs !== 0 && emitter.cooldowns.isRunning(slot, serial, cooldownMs ?? Infinity, timeMs)) {
        sink.countSuppressed(serial);
        continue;
      }
      if (state.subjects.findings.add(slot, finding) > MAX_RECORDS) hasRoom = false;
      state.subjects.changed.touch(slot);
    }
    return hasRoom;
  }

  /** By every tag as it is now, another source's too. */
  private judge(broadcast: Broadcast, slot: number): Finding[] {
    const found: Finding[] = [];
    this.forEachPassing(broadcast, slot, false, (finding) => found.push(finding));
    return found;
  }

  /** Leaves a question with each match that must wait for another source. */
  private ask(broadcast: Broadcast, slot: number): Fired[] {
    const asked: [id: number, candidate: Fired][] = [];
    this.forEachPassing(broadcast, slot, true, (finding, rule) => {
      const question = this.context.emitter.questionOf(rule);
      asked.push([finding.announcementId, { ...this.candidateOf(finding, slot), question }]);
    });
    return asked.sort(([a], [b]) => a - b).map(([, candidate]) => candidate);
  }

  /** Leaves out the announcements for which the subject has been judged. */
  private forEachPassing(
    broadcast: Broadcast,
    slot: number,
    mayWait: boolean,
    act: (finding: Finding, rule: Rule) => void,
  ): void {
    const { state, emitter } = this.context;
    const judgedThroughId = Math.max(broadcast.judgedThroughId, state.subjects.findings.markOf(slot));
    if (slot < broadcast.judgedBelow || judgedThroughId >= lastIdOf(broadcast)) return;
    const judge = this.judges.get(broadcast);
    if (judge === undefined) throw new Error('a broadcast has outlived its rule');
    const { rule, find } = judge;
    bill(rule.subscription.serial);
    find(slot, ({ id, fenceId }, firing) => {
      if (id <= judgedThroughId || !emitter.isAnnouncedTo(rule, mayWait)) return;
      const isVisit = fenceId !== null;
      const finding: Finding = {
        announcementId: id,
        fields: firing.fields,
        tags: firing.tagsFor(rule),
        scopeValues: emitter.scopeValuesOf(rule),
        origin: isVisit ? Number(firing.origin) : 0,
        enteredAtMs: isVisit ? firing.enteredAtMs : 0,
        lastSeenAtMs: isVisit ? firing.lastSeenAtMs : 0,
      };
      act(finding, rule);
    });
    bill(SHARED);
  }

  private take(broadcast: Broadcast, slot: number): Finding[] {
    const { subjects, broadcasts } = this.context.state;
    const taken: Finding[] = [];
    if (subjects.findings.take(slot, (id) => broadcasts.byId.get(id)?.broadcast === broadcast, taken))
      subjects.changed.touch(slot);
    return taken;
  }

  private sendFound(broadcast: Broadcast, found: Finding[], slot: number): void {
    const { emitter } = this.context;
    bill(broadcast.template.subscriptionSerial);
    if (found.length > 1) found.sort((a, b) => a.announcementId - b.announcementId);
    const candidates = found.map((finding) => this.candidateOf(finding, slot));
    if (!this.fresh.has(broadcast)) emitter.sendOn(candidates, false);
    else for (const candidate of candidates) emitter.add(candidate);
    bill(SHARED);
  }

  private candidateOf(finding: Finding, slot: number): Fired {
    const { broadcasts, subjects } = this.context.state;
    const owner = broadcasts.byId.get(finding.announcementId);
    if (owner === undefined) throw new Error('a finding has outlived its broadcast');
    const subject = subjectOf(subjects.table.keyAt(slot));
    return candidateOf(owner.broadcast, owner.announcement, finding, slot, subject);
  }

  private lineThrough(broadcast: Broadcast): Broadcast[] {
    const { list } = this.context.state.broadcasts;
    return lineBefore(broadcast.template, list.slice(0, list.indexOf(broadcast) + 1));
  }
}
