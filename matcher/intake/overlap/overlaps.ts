/**
 * After a source moves to another cluster, its lanes start safely early, and leave out what was taken before:
 *
 *     record timestamp ──▶   left out │ floorMs … untilMs: checked against prints │ taken
 *
 * Reading starts at `fromMs`. A mirror that lags may bring older records later, which is what the floor is for.
 */
import type { Fetched } from '../../../shared/kafka/log.ts';
import { DEFAULT_OVERLAP_SECONDS, type Resumption } from '../../../shared/model/source-cluster.ts';
import { sleep } from '../../../shared/runtime/retry.ts';
import { type LaneMark, moveOf, type Overlap } from '../../../shared/sources/lane-mark.ts';
import type { Lane } from '../../core/events/event.ts';
import type { SourceView } from '../source-view.ts';
import { Copies } from './copies.ts';
import { type Memory, recall } from './memory.ts';
import { type OverlapPlan, planOverlap } from './plan.ts';
import type { PrintLog } from './print-log.ts';
import { ChunkWriter, printOf, stampOf } from './prints.ts';

/** A reader that has died never says that it has left. This is longer than the default session timeout. */
const LEAVE_TIMEOUT_MS = 10_000;
const IDLE_MS = 30_000;
/** The group's heartbeats share the thread. */
const RECORDS_BETWEEN_RESTS = 200_000;

interface Judge {
  copies: Copies;
  /** The first offset of the print log that has not been searched for claims. */
  claimsOffset: number;
}

interface Recalled {
  memory: Promise<Memory>;
  /** By `fromMs`, which is nearly always the same for all lanes. */
  judges: Map<number, Promise<Judge>>;
  usedAtMs: number;
}

export interface Sifted {
  /** The offsets of the records to leave out. */
  repeats: ReadonlySet<number>;
  isPastOverlap: boolean;
}

/** What one matcher's lanes of a source share while they read its overlap. */
export class Overlaps {
  readonly overlapMs: number;
  private readonly source: SourceView;
  private readonly prints: PrintLog;
  /** For work that several lanes wait for. */
  private readonly signal: AbortSignal;
  private readonly byTopic = new Map<string, Recalled>();

  constructor(source: SourceView, prints: PrintLog, signal: AbortSignal) {
    this.source = source;
    this.prints = prints;
    this.overlapMs = 1000 * (source.config.body.mirror?.overlapSeconds ?? DEFAULT_OVERLAP_SECONDS);
    this.signal = signal;
  }

  /** Waits until the former cluster's readers have stopped, since their last records must have prints too. */
  async plan(topic: string, resumption: Resumption, signal: AbortSignal): Promise<OverlapPlan> {
    const { progress, move } = this.source;
    const earlierMarks = (): LaneMark[] =>
      progress.clock.marksOf(topic).filter((mark) => moveOf(mark) < move);
    const haveLeft = (): boolean => earlierMarks().every((mark) => mark.hasLeft || moveOf(mark) < move - 1);
    await progress.changed.until(haveLeft, signal, LEAVE_TIMEOUT_MS);
    signal.throwIfAborted();
    const marks = earlierMarks();
    const memory = await this.recalled(topic).memory;
    return planOverlap(memory, { ...resumption, number: move, overlapMs: this.overlapMs, marks }, Date.now());
  }

  async sift(
    lane: Lane,
    overlap: Overlap,
    records: Fetched['forEach'],
    signal: AbortSignal,
  ): Promise<Sifted> {
    let newestMs = -1;
    records((record) => {
      newestMs = Math.max(newestMs, stampOf(record));
    });
    const repeats = new Set<number>();
    // So a quiet partition, which may never get past the overlap, keeps nothing in memory.
    if (newestMs < 0) return { repeats, isPastOverlap: false };

    const judge = await this.judge(lane.topic, overlap.fromMs);
    const claim = new ChunkWriter();
    const claimed: number[] = [];
    records((record) => {
      if (record.valueStart < 0) return;
      const [timestampMs, print] = [stampOf(record), printOf(record)];
      if (judge.copies.mayBeCopy(timestampMs, print)) {
        claim.add(record.offset, timestampMs, print);
        claimed.push(record.offset);
      } else if (timestampMs < overlap.floorMs) {
        repeats.add(record.offset);
      }
    });
    const chunk = claim.seal({ ...lane, kind: 'claim', priorMs: -1 });
    if (chunk) {
      await this.prints.append([chunk], signal);
      await this.readClaims(judge, lane.topic, signal);
    }
    for (const offset of claimed) if (judge.copies.hasWon(lane, offset)) repeats.add(offset);
    return { repeats, isPastOverlap: repeats.size === 0 && newestMs > overlap.untilMs };
  }

  /** What one partition's lane has taken, here or on earlier clusters. */
  async takenBy(topic: string, partition: number): Promise<{ copies: Copies; newestMs: number }> {
    const memory = await this.recalled(topic, this.source.move + 1).memory;
    const chunks = memory.chunks.filter((chunk) => chunk.partition === partition);
    const recordCount = chunks.reduce((sum, { count }) => sum + count, 0);
    const { copies } = await this.buildJudge({ ...memory, chunks, recordCount }, 0);
    return { copies, newestMs: chunks.reduce((newest, chunk) => Math.max(newest, chunk.newestMs), -1) };
  }

  /** Frees what no lane has used for a while. It can be had again from the print log. */
  async forgetIdle(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(IDLE_MS, signal)) {
      for (const [key, { usedAtMs }] of this.byTopic)
        if (Date.now() - usedAtMs >= IDLE_MS) this.byTopic.delete(key);
    }
  }

  private recalled(topic: string, beforeMove = this.source.move): Recalled {
    const key = `${topic}/${beforeMove}`;
    const recalled = this.byTopic.get(key) ?? {
      memory: recall(this.prints, topic, beforeMove, this.signal),
      judges: new Map(),
      usedAtMs: 0,
    };
    recalled.usedAtMs = Date.now();
    this.byTopic.set(key, recalled);
    return recalled;
  }

  private judge(topic: string, fromMs: number): Promise<Judge> {
    const { memory, judges } = this.recalled(topic);
    const judge = judges.get(fromMs) ?? memory.then((loaded) => this.buildJudge(loaded, fromMs));
    judges.set(fromMs, judge);
    return judge;
  }

  private async buildJudge({ chunks, recordCount, claimsOffset }: Memory, fromMs: number): Promise<Judge> {
    const copies = new Copies(recordCount, fromMs, this.overlapMs);
    let sinceRest = 0;
    for (const chunk of chunks) {
      copies.addTaken(chunk);
      sinceRest += chunk.count;
      if (sinceRest < RECORDS_BETWEEN_RESTS) continue;
      await sleep(0, this.signal);
      sinceRest = 0;
    }
    return { copies, claimsOffset };
  }

  /** Several lanes may do this at once: each goes on from a point that has been reached, so none adds out of order. */
  private async readClaims(judge: Judge, topic: string, signal: AbortSignal): Promise<void> {
    const { endOffset } = await this.prints.read(judge.claimsOffset, signal, (chunk) => {
      if (chunk.kind === 'claim' && chunk.topic === topic && moveOf(chunk) === this.source.move)
        judge.copies.addClaim(chunk);
    });
    judge.claimsOffset = endOffset;
  }
}
