/**
 * The subjects of one source in one shard: who is known, their newest event, and when their state goes.
 *
 *     ───────────────────────── expiry line ──── a day ──── clock ────▶ event time
 *     state that ended here may go    │    events here find all that had not ended by their own time
 *
 * A sweep visits each block once for each day that the line moves. No match depends on when it comes: after the line
 * each part passes over what has ended, and an event from before the line first sweeps its own subject.
 */
import { LATE_MARGIN_MS, SUBJECT_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import { DAY_MS } from '../../../shared/time/calendar.ts';
import { Findings } from '../broadcast/findings.ts';
import { BLOCK_SLOTS, type Parts, type SubjectState, withIds } from './block.ts';
import { ChangedSubjects } from './changed-subjects.ts';
import { Reprieves } from './reprieves.ts';
import { overSlots, type Steps } from './steps.ts';
import { SubjectRows } from './subject-rows.ts';
import { SubjectTable } from './subject-table.ts';

/** The rank of an event that is older than one already applied for its subject. */
export const STALE = -1;
/** Between the times of day at which neighbouring blocks are swept. The golden ratio spreads any number evenly. */
const SWEEP_SPACING_MS = Math.round(0.618034 * DAY_MS);

export class Subjects {
  readonly rows = new SubjectRows();
  readonly table = new SubjectTable(this.rows);
  readonly changed = new ChangedSubjects();
  readonly reprieves = new Reprieves();
  readonly findings = new Findings();
  /** It never goes back. */
  expiryLineMs = 0;
  parts: Parts = new Map();
  private states: readonly SubjectState[] = [];
  /** Not stored: a block that a restore makes miss its turn has the next, a day later. */
  private readonly blocksToSweep = new Set<number>();

  get blockCount(): number {
    return Math.ceil(this.table.end / BLOCK_SLOTS);
  }

  /** A new part is empty, so nothing need be stored for it. One that is gone must leave every stored block. */
  setParts(parts: readonly [id: string, state: SubjectState][]): void {
    const earlier = this.parts;
    this.parts = new Map([...withIds([this.reprieves, this.findings]), ...parts]);
    this.states = [...this.parts.values()];
    if ([...earlier].some(([id, state]) => this.parts.get(id) !== state))
      this.changed.touchAll(this.table.end);
  }

  /** Finds or adds the subject, which the caller is about to change. */
  slotOf(key: SubjectKey): number {
    let slot = this.table.find(key);
    if (slot < 0) slot = this.table.add(key);
    this.changed.touch(slot);
    return slot;
  }

  /** The same, for an event that is behind the clock. */
  slotOfLate(key: SubjectKey, timeMs: number): number {
    if (timeMs >= this.expiryLineMs) return this.slotOf(key);
    const known = this.table.find(key);
    if (known >= 0) this.expire(known);
    const slot = this.slotOf(key);
    this.reprieves.grant(slot, this.expiryLineMs + LATE_MARGIN_MS);
    return slot;
  }

  /** Notes an event, and returns its rank among the subject's events of that instant, or STALE. */
  observe(slot: number, timeMs: number): number {
    const newestMs = this.rows.newestMsOf(slot);
    if (timeMs < newestMs) return STALE;
    const rank = timeMs === newestMs ? this.rows.rankOf(slot) + 1 : 0;
    this.rows.setNewest(slot, timeMs, timeMs - newestMs, rank);
    return rank;
  }

  /** What of this subject had ended by then may be gone, so a reader from further back must take it for gone. */
  expiryLineMsOf(slot: number): number {
    return this.reprieves.covers(slot, this.expiryLineMs) ? 0 : this.expiryLineMs;
  }

  /** Moves the expiry line. Only late events may still ask for a time before `nowMs`. */
  ageTo(nowMs: number): void {
    const [fromMs, toMs] = [this.expiryLineMs, nowMs - LATE_MARGIN_MS];
    if (toMs <= fromMs) return;
    this.expiryLineMs = toMs;
    for (let block = 0; block < this.blockCount; block++) {
      const shiftMs = block * SWEEP_SPACING_MS;
      if (Math.floor((toMs + shiftMs) / DAY_MS) > Math.floor((fromMs + shiftMs) / DAY_MS))
        this.blocksToSweep.add(block);
    }
  }

  /** Sweeps up to so many of the blocks whose turn has come. Returns whether none is left. */
  sweep(maxBlocks: number): boolean {
    let count = 0;
    for (const block of this.blocksToSweep) {
      if (count++ === maxBlocks) return false;
      this.blocksToSweep.delete(block);
      for (let slot = block * BLOCK_SLOTS; slot < (block + 1) * BLOCK_SLOTS; slot++)
        if (this.table.has(slot)) this.expire(slot);
    }
    return true;
  }

  /** Call it before a lifetime gets longer, or what had ended would come back only if no sweep had found it. */
  sweepAll(): Steps {
    return overSlots(this.table.end, (slot) => {
      if (this.table.has(slot)) this.expire(slot);
    });
  }

  forgetAll(): void {
    for (let slot = 0; slot < this.table.end; slot++) if (this.table.has(slot)) this.forget(slot);
  }

  forget(slot: number): void {
    this.clearParts(slot);
    this.table.remove(slot);
    this.changed.purge(slot);
  }

  clearParts(slot: number): void {
    for (const state of this.states) state.clear(slot);
  }

  private expire(slot: number): void {
    const { expiryLineMs, states } = this;
    if (this.reprieves.covers(slot, expiryLineMs)) return;
    for (const state of states) if (state.expire(slot, expiryLineMs)) this.changed.purge(slot);
    const isIdle = this.rows.newestMsOf(slot) + SUBJECT_LIFETIME_MS <= expiryLineMs;
    if (isIdle && !states.some((state) => state.holds(slot))) this.forget(slot);
  }
}
