import { Markers } from '../../gateway/sync/relay/markers.ts';
import { StatusBoard } from '../../gateway/sync/status/status-board.ts';
import { encodeConfigRecord } from '../../shared/config/config-record.ts';
import { firstLayout, layoutSetBy } from '../../shared/layout.ts';
import { decodeStatusRecord } from '../../shared/status/status-record.ts';
import { TOPICS } from '../../shared/topics.ts';

/** The gateway's side: it publishes changes and markers, follows the status topic, and moves the horizon. */
export class Relay {
  changes = [];
  horizon = 0;
  #board;
  #statusRead = 0;
  #markers;
  #followedCount = 0;
  #isMarking = false;

  constructor(broker, firstShardCount) {
    this.broker = broker;
    /** As the database has it. */
    this.layout = firstLayout(firstShardCount);
    this.#board = new StatusBoard(firstShardCount);
  }

  /** Returns the number of the last change. Its markers follow, over the same network as all else. */
  publish(changes) {
    const numbered = changes.map((change, index) => ({ ...change, number: this.changes.length + index + 1 }));
    this.changes.push(...numbered);
    for (const { kind, number, value } of numbered)
      if (kind === 'layout') this.layout = layoutSetBy(number, value);
    this.#write(numbered.map((change) => ({ type: 'change', change })));
    if (!this.#isMarking) void this.#markAll();
    return this.changes.length;
  }

  async putInForce(changes) {
    const number = this.publish(changes);
    await this.untilMarked();
    return number;
  }

  /** Resolves once every shard's log has a marker for all that is published by now. */
  untilMarked() {
    const number = this.changes.length;
    return this.broker.world.until(`the markers of config ${number}`, () => this.#markers?.marked >= number);
  }

  get status() {
    const { history } = this.broker.partition(TOPICS.status, 0);
    for (const { value } of history.slice(this.#statusRead)) this.#board.apply(decodeStatusRecord(value));
    this.#statusRead = history.length;
    return this.#board;
  }

  moveHorizon() {
    const horizon = this.status.checkpointedConfigNumber;
    if (horizon <= this.horizon) return;
    this.horizon = horizon;
    const old = this.changes.slice(0, horizon);
    const isNeeded = (change) =>
      change.value !== null &&
      old.findLast(({ kind, key }) => kind === change.kind && key === change.key) === change;
    const forgotten = old
      .filter((change) => !isNeeded(change))
      .map(({ number }) => ({ type: 'forgotten', number }));
    this.#write([{ type: 'horizon', number: horizon }, ...forgotten]);
  }

  /** After a failure another relay takes over, which knows only what is published. */
  async #markAll() {
    const { world } = this.broker;
    this.#isMarking = true;
    while (!(this.#markers?.marked >= this.changes.length)) {
      this.#markers ??= new Markers(this.broker.client(), this.layout.firstShardCount);
      this.#markers.followLayout(this.changes.slice(this.#followedCount));
      this.#followedCount = this.changes.length;
      try {
        await this.#markers.mark(this.changes.length);
      } catch {
        [this.#markers, this.#followedCount] = [undefined, 0];
        await world.sleep(world.random.between(50, 1000));
      }
    }
    this.#isMarking = false;
  }

  #write(records) {
    this.broker.partition(TOPICS.config, 0).append(records.map(encodeConfigRecord), true);
  }
}
