import { shardOf, toSubjectKey } from '../../shared/subject.ts';
import { eventually } from '../support/eventually.ts';
import { comparable } from '../support/live.ts';

/** Keeps account of what a subscriber receives. */
export class Ledger {
  repeats = 0;
  differingRepeats = 0;
  outOfOrder = 0;
  /** Probes that showed an older edition of the tags than an earlier one of their subject. */
  editionsGoneBack = 0;
  /** Of each subscription, repeats aside. */
  counts = new Map();
  #textsById = new Map();
  #lastTimes = new Map();
  #editionsBySubject = new Map();
  /** Of each shard: the newest event for which the subscription `probe` has had a match. */
  #probed;
  #subscriptions;

  /** `shardCount` is the most that the cluster will have. */
  constructor(subscriptions, shardCount) {
    this.#subscriptions = subscriptions;
    this.#probed = new Array(shardCount).fill(-1);
    /** Of each shard: the newest edition of the tags that a probe has shown. */
    this.editions = new Array(shardCount).fill(0);
  }

  /** Called with each probe that is no repeat. */
  onProbe = () => {};

  get distinct() {
    return this.#textsById.size;
  }

  add(text) {
    const { id, subject, time, data } = JSON.parse(text);
    if (this.#textsById.has(id)) {
      this.repeats++;
      if (this.#textsById.get(id) !== text) this.differingRepeats++;
      return;
    }
    this.#textsById.set(id, text);
    this.counts.set(data.subscription, (this.counts.get(data.subscription) ?? 0) + 1);
    const { scenario, channel = scenario } = this.#subscriptions[data.subscription];
    const stream = `${channel} ${subject}`;
    if (time < (this.#lastTimes.get(stream) ?? '')) this.outOfOrder++;
    else this.#lastTimes.set(stream, time);
    if (data.subscription !== 'probe') return;
    const shard = shardOf(toSubjectKey(subject), this.#probed.length);
    const { edition = 0 } = data.tags;
    if (edition < this.#editionsBySubject.get(subject)) this.editionsGoneBack++;
    this.#editionsBySubject.set(subject, edition);
    this.editions[shard] = Math.max(this.editions[shard], edition);
    this.onProbe(shard, data.event.n);
    this.#probed[shard] = Math.max(this.#probed[shard], data.event.n);
  }

  /** Waits until every shard has delivered a match for event `n` or a later one. */
  untilAllShardsPass(n) {
    return eventually(() => {
      if (Math.min(...this.#probed) < n)
        throw new Error(`not all shards are past event ${n}: ${this.#probed}`);
    });
  }

  /**
   * Ids are left out, as they depend on the subscriber's secret, and so is the edition, which depends on the moment of
   * a load. Two ids for one match make it extra.
   */
  compareWith(expectedLines) {
    const balance = new Map();
    const enter = (lines, sign) => {
      for (const line of lines) {
        const match = JSON.parse(line);
        delete match.data.tags.edition;
        const [key] = comparable([match]);
        const sum = (balance.get(key) ?? 0) + sign;
        if (sum === 0) balance.delete(key);
        else balance.set(key, sum);
      }
    };
    enter(expectedLines, 1);
    enter(this.#textsById.values(), -1);
    const withSign = (sign) =>
      [...balance].flatMap(([key, sum]) => new Array(Math.max(0, sum * sign)).fill(key));
    return { missing: withSign(1), extra: withSign(-1) };
  }
}
