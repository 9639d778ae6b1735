/**
 * Gathers the signs of one source's health at intake. It looks into a sample of the events, which thins out as a
 * report fills, so that a busy feed costs a few hundred looks a second and a sparse one is seen whole.
 */
import type { Origin } from '../../shared/sources/dead-letter.ts';
import type { DecodedEvent } from '../../shared/sources/event.ts';
import { type FeedSigns, noSigns } from '../../shared/status/feed-signs.ts';
import { type SubjectKey, subjectOf } from '../../shared/subject.ts';
import type { Lane } from '../core/events/event.ts';

/** Subjects are judged by so many sampled events at a time. One stands out if it has a fifth of them. */
const BLOCK_SAMPLES = 50;
const FREQUENT_SAMPLES = 10;

const nameRecord = ({ topic, partition, offset }: Origin): string =>
  `offset ${offset} of ${topic}[${partition}]`;

export class FeedWatch {
  private signs = noSigns();
  private readonly fieldCounts = new Map<string, number>();
  private untilSample = 1;
  /** The gaps vary, as a fixed one could keep step with a pattern in the feed. */
  private gapSeed = 1;
  private readonly blockSubjects = new Map<SubjectKey, number>();
  private blockSamples = 0;
  private blockEvents = 0;

  noteEvent(event: DecodedEvent, lane: Lane, offset: number): void {
    this.signs.events++;
    this.blockEvents++;
    if (--this.untilSample === 0) this.sample(event, lane, offset);
  }

  noteDeadLetter(reason: string, origin: Origin): void {
    this.signs.deadLetters++;
    this.signs.deadLetter ??= { reason, record: nameRecord(origin) };
  }

  /** What it has seen since the last call, if anything. */
  take(): FeedSigns | undefined {
    const signs = { ...this.signs, fieldCounts: [...this.fieldCounts] };
    this.signs = noSigns();
    this.fieldCounts.clear();
    this.untilSample = 1;
    return signs.events + signs.deadLetters > 0 ? signs : undefined;
  }

  private sample(event: DecodedEvent, lane: Lane, offset: number): void {
    const { signs, fieldCounts, blockSubjects } = this;
    signs.sampled++;
    signs.sampledRecord ??= nameRecord({ ...lane, offset });
    if (event.cell !== null || !Number.isNaN(event.lon)) signs.positioned++;
    for (const [field, value] of Object.entries(JSON.parse(event.fieldsJson))) {
      if (value !== null && value !== '') fieldCounts.set(field, (fieldCounts.get(field) ?? 0) + 1);
    }
    blockSubjects.set(event.subject, (blockSubjects.get(event.subject) ?? 0) + 1);
    if (++this.blockSamples === BLOCK_SAMPLES) this.judgeBlock();

    this.gapSeed = (this.gapSeed * 48_271) % 2_147_483_647;
    this.untilSample = 1 + (this.gapSeed % Math.ceil((signs.sampled / 32) ** 3));
  }

  private judgeBlock(): void {
    const { signs, blockSubjects, blockEvents } = this;
    signs.judged += blockEvents;
    signs.distinctSubjects = Math.max(signs.distinctSubjects, blockSubjects.size);
    for (const [subject, samples] of blockSubjects) {
      if (samples >= FREQUENT_SAMPLES)
        signs.frequent.push([subjectOf(subject), (blockEvents * samples) / BLOCK_SAMPLES]);
    }
    blockSubjects.clear();
    this.blockSamples = this.blockEvents = 0;
  }
}
