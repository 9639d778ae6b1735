/**
 * A shard: a deterministic state machine over its log of packs, clock advances and config markers.
 * The same log gives the same matches, whether it is read at once or restored from a checkpoint on the way.
 * Whoever runs it may also stop a subscription, which takes matches away, but changes none.
 */

import type { SubscriptionConfig } from '../../shared/config/change.ts';
import { hasSameSubjects } from '../../shared/model/kept-state.ts';
import type { ClockAdvance } from '../../shared/shard-log/entry.ts';
import type { MatchRun } from '../../shared/status/match-runs.ts';
import type { SourceStatus } from '../../shared/status/status-record.ts';
import type { StopCause } from '../../shared/status/stops.ts';
import { type SubjectKey, toSubjectKey } from '../../shared/subject.ts';
import { OneTime } from './across/one-time.ts';
import type { ReadyBroadcast } from './broadcast/source-broadcasts.ts';
import type { MatchSink } from './emitter.ts';
import type { PackReader } from './events/pack.ts';
import type { Inspection } from './inspection.ts';
import { LiveTags } from './live/live-tags.ts';
import type { Match } from './match.ts';
import { MatchCounts } from './match-counts.ts';
import { isInForce } from './rules/rule.ts';
import type { ShardConfig } from './rules/shard-config.ts';
import type { SubjectTags } from './rules/subject-tags.ts';
import { SourceShard } from './source-shard.ts';
import { type GetState, type PutState, type ShardSigns, SourceState } from './source-state.ts';
import { finish, type Steps } from './state/steps.ts';
import { lengthensLifetimes } from './state/subscribed-lifetimes.ts';
import { Stops } from './stops.ts';

const NOTHING_STORED: GetState = () => undefined;

export class Shard {
  config: ShardConfig;
  readonly counts: MatchCounts;
  readonly stops: Stops;
  readonly oneTime: OneTime;
  private readonly sources = new Map<number, SourceShard>();
  private readonly liveTags = new LiveTags();
  private readonly sink: MatchSink;
  private readonly isPaced: boolean;
  private readonly tellsRepeats: boolean;
  private keysToDelete: string[] = [];

  /**
   * `stored` is a checkpoint taken at this same config. If it `isPaced`, announcements become broadcasts, whose matches
   * the caller draws from `readyBroadcasts`. Otherwise each is made whole. It `tellsRepeats` by a source's `eventKey`,
   * unless the caller has taken them out already.
   */
  constructor(
    config: ShardConfig,
    onMatch: (match: Match) => void,
    stored: GetState = NOTHING_STORED,
    { isPaced = false, tellsRepeats = true } = {},
  ) {
    this.isPaced = isPaced;
    this.tellsRepeats = tellsRepeats;
    this.config = config;
    this.counts = new MatchCounts(stored);
    this.stops = new Stops(stored, (serial) => this.sources.get(serial)?.state.clockMs ?? 0);
    this.sink = {
      stops: this.stops,
      accept: (match) => {
        this.counts.add(match.subscriptionSerial, false);
        onMatch(match);
      },
      countSuppressed: (serial) => this.counts.add(serial, true),
    };
    this.liveTags.configure(config);
    this.oneTime = new OneTime(config, this.sources, this.liveTags, stored);
    this.addSources(stored);
    this.oneTime.startPasts();
  }

  /**
   * The part of `configure` that open broadcasts need done under the config in force. Unlike the rest, it lets a
   * checkpoint come between two of its steps.
   */
  *prepareFor(config: ShardConfig): Steps {
    for (const { broadcasts } of this.sources.values()) yield* broadcasts.prepareFor(config);
  }

  /** `config` must not be earlier than the one in force. */
  configure(config: ShardConfig): void {
    finish(this.configureInSteps(config));
  }

  *configureInSteps(config: ShardConfig): Steps {
    yield* this.prepareFor(config);
    const { entities } = config.book;
    const earlierNumber = this.config.number;
    const changes = config.book.changesBetween(earlierNumber, config.number);
    const addedRules = changes
      .flatMap((change) => change.addedRules)
      .filter((rule) => isInForce(rule, config.number));
    if (lengthensLifetimes(earlierNumber, config))
      for (const { state } of this.sources.values()) yield* state.subjects.sweepAll();
    this.oneTime.readEndingTags(config);
    this.config = config;
    this.liveTags.configure(config);
    this.oneTime.configure(config, changes);
    // A stop goes by the clock of one source, and an edit of the scenario may have chosen another.
    for (const { subscription } of addedRules) {
      const cause = this.stops.causeOf(subscription.serial);
      if (cause !== undefined) this.stop(subscription, cause);
    }

    const erased = new Set([...config.book.erasedBetween(earlierNumber, config.number)].map(toSubjectKey));
    if (erased.size > 0) for (const part of [...this.sourceStates(), this.oneTime]) part.erase(erased);

    for (const { kind, key, number } of changes) if (kind === 'source') this.forgetIfRenamed(key, number);
    const serials = new Set([...entities.source.allAt(config.number).values()].map(({ serial }) => serial));
    for (const [serial, source] of this.sources) {
      if (serials.has(serial)) {
        yield* source.configure(config, addedRules);
      } else {
        this.keysToDelete = this.keysToDelete.concat(source.state.storedKeys());
        this.sources.delete(serial);
      }
    }
    this.addSources(NOTHING_STORED);

    const deleted = new Set<number>();
    for (const { kind, key } of changes) {
      const serial =
        kind === 'subscription' ? entities.subscription.at(key, earlierNumber)?.serial : undefined;
      if (serial !== undefined && serial !== entities.subscription.at(key, config.number)?.serial) {
        deleted.add(serial);
        this.counts.remove(serial);
        this.stops.forget(serial);
        this.oneTime.dropSubscription(serial);
        for (const { broadcasts } of this.sourceStates()) broadcasts.forgetCuts(serial);
      }
    }
    for (const source of this.sources.values()) yield* source.dropCooldownsOf(deleted);
    this.oneTime.decideDue(Infinity);
  }

  /** The pack's config must be in force. Events of a source that has since been deleted are dropped. */
  ingest(pack: PackReader): void {
    const source = this.sources.get(pack.sourceSerial);
    const waitingCount = source?.waits.room.size;
    source?.ingest(pack);
    // A late event fires at once.
    if (source?.waits.room.size !== waitingCount) this.oneTime.decideDue(Infinity);
  }

  /** Returns false if it stopped early, at about `maxMatches`. The same advance must then come next. */
  advance(advance: ClockAdvance, maxMatches = Infinity): boolean {
    const { sourceSerial, check } = advance;
    this.stops.noteAdvance(sourceSerial, advance.clockMs);
    if (this.sources.get(sourceSerial)?.advance(advance, maxMatches) === false) return false;
    if (check !== undefined) this.oneTime.noteCheck(sourceSerial, check);
    return this.oneTime.decideDue(maxMatches);
  }

  /**
   * For whoever knows, with no log to say so, that the sources have nothing more from before the waiting matches:
   * those go on with what is known. Without `sourceSerials`, it is said of every source.
   */
  stopWaiting(sourceSerials?: readonly number[]): void {
    this.oneTime.clear(sourceSerials ?? this.sources.keys());
    this.oneTime.decideDue(Infinity);
  }

  /** The subscription makes no matches, but for announcements, until `stops.end`. */
  stop({ serial, body }: SubscriptionConfig, cause: StopCause): void {
    const { book, number } = this.config;
    const sourceId = book.entities.scenario.at(body.scenario, number)?.body.source;
    const source = book.entities.source.at(sourceId ?? '', number);
    if (source !== undefined) this.stops.begin(serial, source.serial, cause);
  }

  get isBroadcasting(): boolean {
    for (const { broadcasts } of this.sources.values()) if (broadcasts.list.length > 0) return true;
    return false;
  }

  readyBroadcasts(): ReadyBroadcast[] {
    return [...this.sources.values()].flatMap(({ broadcasts }) => broadcasts.ready());
  }

  /** The serials of the subscriptions that have a broadcast open. */
  broadcasting(): number[] {
    const open = this.sourceStates().flatMap(({ broadcasts }) => broadcasts.list);
    return [...new Set(open.map(({ template }) => template.subscriptionSerial))];
  }

  /** By subscription serial: the times of matches that broadcasts have yet to make, or were stopped from making. */
  unmadeRuns(): Map<number, MatchRun[]> {
    const bySerial = new Map<number, MatchRun[]>();
    for (const [serial, runs] of this.sourceStates().flatMap(({ broadcasts }) => broadcasts.unmadeRuns()))
      bySerial.set(serial, runs.concat(bySerial.get(serial) ?? []));
    return bySerial;
  }

  /** Puts the state that has changed since the last call. */
  checkpoint(put: PutState): void {
    finish(this.checkpointInSteps(put));
  }

  /** The changed subjects and waiting events. */
  get unstoredCount(): number {
    return this.sourceStates().reduce(
      (sum, { subjects, waiting }) => sum + subjects.changed.count + waiting.size,
      0,
    );
  }

  /**
   * Does some of the next checkpoint's work, in parts between which the shard may change. What it puts is of no use
   * until that checkpoint has put the rest.
   */
  *checkpointAhead(put: PutState): Iterable<Steps<unknown>> {
    for (const [serial, { state }] of this.sources) {
      for (const part of state.checkpointAhead(put)) {
        if (!this.sources.has(serial)) break;
        yield part;
      }
    }
  }

  *checkpointInSteps(put: PutState): Steps {
    for (const key of this.keysToDelete.splice(0)) put(key, null);
    for (const { state } of this.sources.values()) yield* state.checkpoint(put);
    yield* this.oneTime.checkpoint(put);
    this.counts.checkpoint(put);
    this.stops.checkpoint(put);
  }

  /**
   * Puts the first checkpoint of a shard that takes over some of this one's subjects, and changes nothing here.
   * Only the eldest heir inherits the totals, so that they still add up over all shards.
   */
  bequeath(isHeirs: (subject: SubjectKey) => boolean, isEldest: boolean, put: PutState): void {
    finish(this.bequeathInSteps(isHeirs, isEldest, put));
  }

  *bequeathInSteps(isHeirs: (subject: SubjectKey) => boolean, isEldest: boolean, put: PutState): Steps {
    for (const { state } of this.sources.values()) yield* state.bequeath(isHeirs, isEldest, put);
    yield* this.oneTime.bequeath(isHeirs, put);
    this.counts.putRows(isEldest, put);
    this.stops.bequeath(put);
  }

  /** The subject's tags as they are now, with live ones as of the match's time. */
  tagsOf(match: Pick<Match, 'source' | 'subject' | 'timeMs' | 'scopeValues'>): SubjectTags {
    const { source, subject, timeMs, scopeValues = {} } = match;
    const { book, number, tags } = this.config;
    const state = this.sources.get(book.entities.source.at(source, number)?.serial ?? 0)?.state;
    const read = state && this.liveTags.readerFor(state);
    return tags.select(toSubjectKey(subject), timeMs, (tag, key) =>
      Object.hasOwn(scopeValues, tag) ? (scopeValues[tag] ?? undefined) : read?.(tag, key, timeMs),
    );
  }

  inspect(subject: string, sourceSerial: number, scenarioSerial: number): Inspection {
    return this.sources.get(sourceSerial)?.inspect(toSubjectKey(subject), scenarioSerial) ?? { visits: [] };
  }

  sourceShards(): SourceShard[] {
    return [...this.sources.values()];
  }

  sourceStatuses(): SourceStatus[] {
    return [...this.sources].map(([serial, { state }]) => ({
      serial,
      clockMs: state.clockMs === 0 ? null : state.clockMs,
      // Events reach a shard a moment before the clock that ends the stall.
      stalled: state.stalledAtMs !== null && state.waiting.size === 0,
      ...state.counts,
    }));
  }

  /** What is known under an id means nothing once ids are read another way. Waiting events are still applied. */
  private forgetIfRenamed(sourceId: string, changeNumber: number): void {
    const versions = this.config.book.entities.source;
    const [before, after] = [versions.at(sourceId, changeNumber - 1), versions.at(sourceId, changeNumber)];
    if (before === undefined || after === undefined || hasSameSubjects(before.body, after.body)) return;
    const state = this.sources.get(before.serial)?.state;
    state?.subjects.forgetAll();
    if (state !== undefined) this.liveTags.forgetPasts(state);
  }

  private sourceStates(): SourceState[] {
    return [...this.sources.values()].map(({ state }) => state);
  }

  /** By source serial: what it has seen of each feed since the last call. */
  takeSigns(): [number, ShardSigns][] {
    return [...this.sources].flatMap(([serial, { state }]): [number, ShardSigns][] => {
      const { signs } = state;
      state.signs = { applied: 0, unknownCells: 0, late: [] };
      return signs.applied > 0 ? [[serial, signs]] : [];
    });
  }

  private addSources(stored: GetState): void {
    const { config } = this;
    for (const [id, { serial }] of config.book.entities.source.allAt(config.number)) {
      if (this.sources.has(serial)) continue;
      const waits = this.oneTime.openWaits(id, serial, stored);
      const source = new SourceShard(
        id,
        new SourceState(serial, stored),
        config,
        this.sink,
        this.liveTags,
        waits,
        {
          tellsRepeats: this.tellsRepeats,
          isPaced: this.isPaced,
          peers: () => [...this.sources.values()].map(({ broadcasts }) => broadcasts),
          onOpened: (subscription) => this.counts.include(subscription),
        },
      );
      source.state.restoreSubjects(stored);
      source.resume();
      this.sources.set(serial, source);
    }
  }
}
