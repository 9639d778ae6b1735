/** The inquiries that one archiver has running, each in a process, and the watch on their memory. */
import { KIND_TRAITS } from '../../shared/inquiries/inquiry.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { withScratch } from '../../shared/storage/scratch.ts';
import type { ArchiverContext } from '../context.ts';
import { type MemoryPlan, planMemory } from '../memory.ts';
import { archiverMemoryBytes, inquiriesPutBack, inquirySeconds } from '../metrics.ts';
import { attemptsLeftAfter, TOO_LARGE } from './answer.ts';
import { Answerer } from './answerer.ts';
import { attend } from './attend.ts';
import { type Claim, claimInquiry, finish, POLL_MS, putBack, selectWaiting } from './queue.ts';
import { nextTurn } from './turns.ts';

const WATCH_INTERVAL_MS = 50;
/** The rest is for what the processes can allocate between two looks. */
const FULL_SHARE = 0.94;
/** Starting a process takes half a second, so one that holds no more of its place's memory waits for the next question. */
const MAX_IDLE_SHARE = 0.8;
const MAX_IDLE_MS = 600_000;

/** Why the archiver stopped an attempt. Only one that is `too-large` counts against the inquiry. */
type StopReason = 'turn' | 'crowded' | 'too-large' | 'told' | 'stopping';

interface Place {
  claim: Claim;
  answerer: Answerer;
  startedAtMs: number;
  stoppedFor?: StopReason;
}

export class Places {
  readonly #context: ArchiverContext;
  readonly #plan: MemoryPlan;
  readonly #taken = new Set<Place>();
  /** With the time since when. */
  readonly #idle = new Map<Answerer, number>();
  readonly #changed = new Condition();
  /** What the setting left at the last look. */
  #freeMb = 0;

  constructor(context: ArchiverContext) {
    this.#context = context;
    this.#plan = planMemory(context.settings.WEIR_ARCHIVE_MEMORY_MB);
  }

  /** Gives out turns until the archiver stops. */
  async serve(): Promise<void> {
    const { db, signal } = this.#context;
    while (!signal.aborted) {
      const waiting = await selectWaiting(db);
      const running = [...this.#taken].map((place) => ({
        place,
        owner: place.claim.owner,
        pace: KIND_TRAITS[place.claim.kind].pace,
        ranMs: performance.now() - place.startedAtMs,
      }));
      const turn = nextTurn(waiting, running, this.#plan.placeCount);
      // Claimed first, so that no work is undone for one that another archiver has taken.
      const claim = turn && (await claimInquiry(db, 'id', turn.start.id));
      if (claim) {
        if (turn.putBack) await this.#stop(turn.putBack.place, 'turn');
        this.#start(claim);
      } else {
        if (waiting.length > 0) this.#prepareSpare();
        await this.#changed.until(() => this.#taken.size < running.length, signal, POLL_MS);
      }
    }
  }

  /** Keeps the sum of all the archiver's processes under the setting. A place may use what the others leave. */
  async watchMemory(): Promise<void> {
    const { settings, signal } = this.#context;
    while (!signal.aborted) {
      const answerers = [...this.#idle.keys(), ...[...this.#taken].map(({ answerer }) => answerer)];
      const sizesMb = await Promise.all(answerers.map((answerer) => answerer.measure()));
      const totalMb = sizesMb.reduce((sum, size) => sum + size, process.memoryUsage.rss() / 2 ** 20);
      archiverMemoryBytes.set(Math.round(totalMb * 2 ** 20));
      this.#freeMb = FULL_SHARE * settings.WEIR_ARCHIVE_MEMORY_MB - totalMb;
      const isFull = this.#freeMb < 0;
      const spare = [...this.#idle].find(
        ([, sinceMs]) => isFull || performance.now() > sinceMs + MAX_IDLE_MS,
      );
      const [largest] = [...this.#taken]
        .filter(({ answerer }) => answerer.residentMb > 0)
        .sort((a, b) => b.answerer.residentMb - a.answerer.residentMb);
      if (spare) {
        this.#idle.delete(spare[0]);
        await spare[0].kill();
      } else if (isFull && largest) {
        const isOverShare = largest.answerer.residentMb > this.#plan.placeMb;
        await this.#stop(largest, isOverShare ? 'too-large' : 'crowded');
      } else {
        const wasBusy = this.#taken.size > 0;
        await this.#changed.until(
          () => !wasBusy && this.#taken.size > 0,
          signal,
          wasBusy ? WATCH_INTERVAL_MS : POLL_MS,
        );
      }
    }
  }

  /** Puts back what is running, so that another archiver can take it at once. */
  async close(): Promise<void> {
    await Promise.all([...this.#taken].map((place) => this.#stop(place, 'stopping')));
    await Promise.all([...this.#idle.keys()].map((answerer) => answerer.kill()));
  }

  /** An owner with a queue keeps its process busy, and whoever comes meanwhile should not have to wait for a new one. */
  #prepareSpare(): void {
    const { placeCount, placeMb } = this.#plan;
    const hasRoom = this.#taken.size < placeCount && this.#freeMb > placeMb;
    if (hasRoom && this.#taken.size > 0 && this.#idle.size === 0)
      this.#idle.set(new Answerer(this.#context), performance.now());
  }

  #start(claim: Claim): void {
    for (const each of this.#idle.keys()) if (!each.isAlive) this.#idle.delete(each);
    const [idle] = this.#idle.keys();
    this.#idle.delete(idle);
    const answerer = idle ?? new Answerer(this.#context);
    const place = { claim, answerer, startedAtMs: performance.now() };
    this.#taken.add(place);
    this.#changed.notify();
    void this.#run(place)
      // Its lease runs out, and it is claimed again.
      .catch((error) => this.#context.log.warn({ cause: String(error) }, 'could not settle an inquiry'))
      .then(async () => {
        if (answerer.isAlive && (await answerer.measure()) <= MAX_IDLE_SHARE * this.#plan.placeMb)
          this.#idle.set(answerer, performance.now());
        else await answerer.kill();
        this.#taken.delete(place);
        this.#changed.notify();
      });
  }

  async #run(place: Place): Promise<void> {
    const { db, settings, scratchFolder: parent, signal, log } = this.#context;
    const { claim, answerer } = place;
    const { id: inquiry, kind } = claim;
    const stopTimer = inquirySeconds.startTimer({ kind });
    const outcome = await withScratch(parent, (scratchFolder) =>
      attend(db, claim, {
        work: answerer.answer({ settings, claim, scratchFolder, queryMemoryMb: this.#plan.placeQueryMb }),
        stop: () => void this.#stop(place, 'told'),
      }),
    );
    const reason = place.stoppedFor;
    if (outcome) {
      stopTimer();
      return finish(db, claim, outcome);
    }
    if (reason !== 'told') inquiriesPutBack.inc({ reason: reason ?? 'fault' });
    if (reason === 'too-large' || reason === 'crowded')
      log.warn({ inquiry, kind, reason }, 'stopped an inquiry, to keep to WEIR_ARCHIVE_MEMORY_MB');
    if (reason === 'too-large' && attemptsLeftAfter(claim) <= 0)
      return finish(db, claim, { error: TOO_LARGE });
    // What went wrong may take a moment to pass.
    if (reason === undefined || reason === 'crowded') await sleep(4 * POLL_MS, signal);
    await putBack(db, claim, reason !== undefined && reason !== 'too-large');
  }

  /** Resolves once its process has ended, and for a turn or a stop once the place is free too. */
  async #stop(place: Place, reason: StopReason): Promise<void> {
    if (!this.#taken.has(place)) return;
    place.stoppedFor ??= reason;
    await place.answerer.kill();
    if (reason === 'turn' || reason === 'stopping') await this.#changed.until(() => !this.#taken.has(place));
  }
}
