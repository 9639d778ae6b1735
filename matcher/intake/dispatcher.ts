/**
 * Sends what one source's lanes have read, in the order that intake's promise rests on:
 *
 *     1. packs to the shard logs, and dead letters to their topic
 *     2. once all are acknowledged, the records' prints
 *     3. then the lanes' marks
 *
 * So neither a print nor a stored position stands for an event that could be lost, and no clock overtakes its events.
 * One round is under way at a time, which keeps each lane in offset order in each shard's log.
 */
import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import type { OutgoingRecord } from '../../shared/kafka/log.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { type DeadLetter, encodeDeadLetter } from '../../shared/sources/dead-letter.ts';
import { encodeLaneMark, type LaneMark } from '../../shared/sources/lane-mark.ts';
import { TOPICS, topicsOf } from '../../shared/topics.ts';
import { laneKey } from '../core/events/event.ts';
import type { PackHeader } from '../core/events/pack.ts';
import { decodeErrors, noteDelay, packBytes, packs as packCount, withQueueShown } from '../metrics.ts';
import type { IntakeContext } from '../ports.ts';
import type { PrintLog } from './overlap/print-log.ts';
import { Packer } from './packer.ts';

/** Lanes wait while this much is unsent. */
const MAX_UNSENT_BYTES = 2 * 2 ** 20;
const DEAD_LETTER_OVERHEAD_BYTES = 256;

export class Dispatcher {
  readonly packer: Packer;
  private readonly worker: IntakeContext;
  private readonly windowMs: number;
  private readonly changed = new Condition();
  private readonly marks = new Map<string, LaneMark>();
  private readonly sent = new Map<string, LaneMark>();
  private readonly printLog: PrintLog;
  private prints: Buffer[] = [];
  private printBytes = 0;
  private deadLetters: OutgoingRecord[] = [];
  private deadLetterBytes = 0;
  private roundsStarted = 0;
  private roundsDone = 0;

  constructor(worker: IntakeContext, header: PackHeader, windowMs: number, printLog: PrintLog) {
    this.printLog = printLog;
    this.worker = worker;
    this.windowMs = windowMs;
    this.packer = new Packer(header, worker.layout.shardCount);
  }

  addDeadLetter(letter: DeadLetter): void {
    decodeErrors.inc({ source: letter.source });
    // A copy, since the fetch that it lies in is released before it is sent.
    this.deadLetters.push(encodeDeadLetter({ ...letter, value: Buffer.from(letter.value) }));
    this.deadLetterBytes += letter.value.length + DEAD_LETTER_OVERHEAD_BYTES;
  }

  addPrints(chunk: Buffer): void {
    this.prints.push(chunk);
    this.printBytes += chunk.length;
  }

  /** Follows the events, prints and dead letters that it covers. */
  addMark(mark: LaneMark): void {
    this.marks.set(laneKey(mark), mark);
    this.changed.notify();
  }

  /** The last of each lane that Kafka has acknowledged. */
  sentMarks(): LaneMark[] {
    return [...this.sent.values()];
  }

  async waitForRoom(signal: AbortSignal): Promise<void> {
    await this.changed.until(() => this.unsentBytes + this.printBytes < MAX_UNSENT_BYTES, signal);
  }

  /** Waits until all that was added so far is sent, or the time is up. */
  async drain(signal: AbortSignal, timeoutMs: number): Promise<void> {
    const lastRound = this.roundsStarted + (this.marks.size > 0 ? 1 : 0);
    await this.changed.until(() => this.roundsDone >= lastRound, signal, timeoutMs);
  }

  run(signal: AbortSignal): Promise<void> {
    return withQueueShown(
      'intake',
      () => this.unsentBytes / MAX_UNSENT_BYTES,
      () => this.sendRounds(signal),
    );
  }

  private async sendRounds(signal: AbortSignal): Promise<void> {
    const { appender, log, layout } = this.worker;
    const { shardLog, progress } = topicsOf(layout);
    const send = (topic: string, partition: number, records: OutgoingRecord[]): Promise<void> =>
      appendInOrder(appender, { topic, partition, signal, log }, records);

    // The window runs from the last round's start, so a slow broker's time is not added to it.
    for (let takenAtMs = 0; await this.changed.until(() => this.marks.size > 0, signal); ) {
      const openedAtMs = Date.now();
      const leftMs = Math.min(this.windowMs, takenAtMs + this.windowMs - openedAtMs);
      if (leftMs > 0) await this.changed.until(() => this.unsentBytes > 0, signal, leftMs);
      takenAtMs = Date.now();
      const packs = this.packer.take();
      const deadLetters = this.deadLetters.splice(0);
      const prints = this.prints.splice(0);
      const marks = [...this.marks.values()];
      this.marks.clear();
      this.deadLetterBytes = this.printBytes = 0;
      this.roundsStarted++;
      this.changed.notify();

      await Promise.all([
        send(TOPICS.deadLetters, 0, deadLetters),
        ...packs.map((values, shard) =>
          send(
            shardLog,
            shard,
            values.map((value) => ({ key: null, value })),
          ),
        ),
      ]);
      const sent = packs.flat();
      if (sent.length > 0) noteDelay('intake', openedAtMs);
      packCount.inc(sent.length);
      packBytes.inc(sent.reduce((sum, { length }) => sum + length, 0));
      await this.printLog.append(prints, signal);
      await send(progress, 0, marks.map(encodeLaneMark));
      for (const mark of marks) this.sent.set(laneKey(mark), mark);
      this.roundsDone++;
      this.changed.notify();
    }
  }

  /** Leaves out the packs that are still filling, which are bounded by the shard count. */
  private get unsentBytes(): number {
    return this.packer.sealedBytes + this.deadLetterBytes;
  }
}
