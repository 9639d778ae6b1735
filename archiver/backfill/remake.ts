/**
 * Makes one shard's missed matches again, for a piece of its subjects at a time. Subjects never affect each other, so
 * all the pieces together are one pass over the events, however many subscriptions share it.
 *
 * A stop only covers what it left out, and a turn can end anywhere. So the archive's copy of what was delivered says
 * which matches are still due.
 */

import { matchIdOf } from '../../matcher/core/delivery/cloud-event.ts';
import type { Match } from '../../matcher/core/match.ts';
import { covers, endsOf } from '../../shared/backfills/stretches.ts';
import type { Store } from '../../shared/storage/store.ts';
import { hashSubject, toSubjectKey } from '../../shared/subject.ts';
import type { Timeline } from '../past-config.ts';
import type { Workspace } from '../workspace.ts';
import { Firings, type Route } from './firings.ts';
import { PastCooldowns } from './past-cooldowns.ts';
import type { Task } from './task.ts';

export interface Missed {
  task: Task;
  match: Match;
  turnMs: number;
  /** `delivered` by an earlier turn. One in `doubt` depends on what the archive lacks. */
  state: 'due' | 'delivered' | 'doubt';
}

const FIRING_COLUMNS = {
  subscription: 'VARCHAR',
  subject: 'VARCHAR',
  /** The order in which they fired, and the same in whole instants. */
  sequence: 'BIGINT',
  instant: 'BIGINT',
  /** Of one instant's matches, a cooldown lets through that of the first fence. */
  limited_fence: 'VARCHAR',
  key: 'VARCHAR',
  turn_ms: 'BIGINT',
  /** The last time that a match which fired before it can have. */
  earlier_ms: 'BIGINT',
  is_in_doubt: 'BOOLEAN',
  match: 'VARCHAR',
};

interface JudgedRow {
  turn_ms: number;
  is_in_doubt: boolean;
  match: string;
  /** Of its own copy. */
  delivered_at_ms: number | null;
  /** The time of the subject's last delivered match before it. */
  last_copy_ms: number | null;
}

/**
 * What tells a match's copy. A visit that a change of config began has that config's number in its matches' ids, and
 * the archive keeps only the last number of those that a shard took at one clock.
 */
const keyOf = ({ id, timeMs, data: { fence, visit } }: Match): string | undefined =>
  visit?.alreadyInside ? `${timeMs}/${fence}/${visit.enteredAt}` : id;
const COPY_KEY = `CASE WHEN (data ->> '$.visit.alreadyInside') IS NULL THEN id
  ELSE concat_ws('/', time_ms, fence, data ->> '$.visit.enteredAt') END`;

/** Makes the table `hashes` of the subjects of `sourced` in this range, and leaves in `sourced` only theirs. */
export async function keepHashes(workspace: Workspace, [fromHash, toHash]: readonly number[]): Promise<void> {
  async function* hashes(): AsyncIterable<object> {
    for await (const rows of workspace.batches<{ subject: string }>('SELECT DISTINCT subject FROM sourced')) {
      for (const { subject } of rows) {
        const hash = hashSubject(toSubjectKey(subject));
        if (hash >= fromHash && hash < toHash) yield { subject, hash };
      }
    }
  }
  await workspace.loadRows('hashes', { subject: 'VARCHAR', hash: 'BIGINT' }, hashes());
  await workspace.run(
    'CREATE OR REPLACE TABLE sourced AS FROM sourced JOIN hashes USING (subject) ORDER BY hash',
  );
}

export class Remake {
  /** How many firings the last piece had. */
  firingCount = 0;
  readonly #workspace: Workspace;
  readonly #route: Route;
  readonly #firings: Firings;

  private constructor(workspace: Workspace, route: Route, store: Store) {
    this.#workspace = workspace;
    this.#route = route;
    this.#firings = new Firings(route, store);
  }

  /** After `keepHashes`, with what the subscriptions have delivered in the table `matches`. */
  static async open(workspace: Workspace, route: Route, store: Store): Promise<Remake> {
    await workspace.run(`
      CREATE TABLE copies AS
        SELECT hash, subscription, subject, ${COPY_KEY} AS key, time_ms, min(delivered_at_ms) AS delivered_at_ms
        FROM matches JOIN hashes USING (subject) GROUP BY ALL ORDER BY hash;
      DROP TABLE matches`);
    return new Remake(workspace, route, store);
  }

  /** For the subjects of this range of hashes. Each one's matches come in the order that they fired. */
  async *missedIn([fromHash, toHash]: readonly number[], tasks: readonly Task[]): AsyncIterable<Missed[]> {
    const { past, timelines, sourceSerial } = this.#route;
    const timeline = timelines.get(sourceSerial) as Timeline;
    const bySerial = new Map(tasks.map((task) => [task.subscription, task]));
    const isInPiece = `hash >= ${fromHash} AND hash < ${toHash}`;
    await this.#workspace.loadRows('firings', FIRING_COLUMNS, this.#firingRows(isInPiece, bySerial));
    if (this.firingCount === 0) return;

    const cooldowns = new PastCooldowns(past, timeline);
    const query = `
      WITH known AS (FROM copies WHERE ${isInPiece})
      SELECT turn_ms, is_in_doubt, match, own.delivered_at_ms, last.time_ms AS last_copy_ms
      FROM firings f
      LEFT JOIN known own ON (own.subscription, own.subject, own.key) = (f.subscription, f.subject, f.key)
      ASOF LEFT JOIN known last ON last.subscription = f.subscription AND last.subject = f.subject AND last.time_ms <= earlier_ms
      ORDER BY f.subject, instant, limited_fence NULLS FIRST, sequence`;
    for await (const rows of this.#workspace.batches<JudgedRow>(query)) {
      yield rows.flatMap((row): Missed | [] => {
        const { turn_ms: turnMs, delivered_at_ms: deliveredAtMs } = row;
        const match: Match = JSON.parse(row.match);
        const task = bySerial.get(match.subscriptionSerial) as Task;
        const copies = { isDelivered: deliveredAtMs !== null, lastCopyMs: row.last_copy_ms };
        const verdict = cooldowns.judge(match, task, { ...copies, isInDoubt: row.is_in_doubt });
        if (verdict === 'suppressed' || !covers(task.stretches, turnMs)) return [];
        if (deliveredAtMs === null)
          return { task, match, turnMs, state: verdict === 'doubt' ? 'doubt' : 'due' };
        // The shard may make matches at its last stop's last clock at any time, and counts those itself.
        const isShards = deliveredAtMs < (task.beganAtMs ?? Infinity) || turnMs === endsOf(task.stretches)[1];
        return isShards ? [] : { task, match, turnMs, state: 'delivered' };
      });
    }
  }

  /** After `missedIn`: the turns at which the task may lack a match that did not even fire. */
  unsureTurnsMsOf({ lacksReadings, stretches }: Task): number[] {
    return lacksReadings ? this.#firings.unsureTurnsMs.filter((turnMs) => covers(stretches, turnMs)) : [];
  }

  async *#firingRows(isInPiece: string, bySerial: ReadonlyMap<number, Task>): AsyncIterable<object> {
    const { book } = this.#route.past;
    let instant = 0;
    this.firingCount = 0;
    for await (const firings of this.#firings.of(this.#workspace, isInPiece, bySerial.size)) {
      let instantMs: number | undefined;
      for (const { match, turnMs, hasUnsureStart } of firings) {
        const { subscriptionSerial: serial, subject, timeMs, configNumber, data } = match;
        if (timeMs !== instantMs) instant++;
        instantMs = timeMs;
        const task = bySerial.get(serial);
        if (task === undefined || turnMs < task.judgedFromMs) continue;
        if (task.nextHash > 0 && hashSubject(toSubjectKey(subject)) < task.nextHash) continue;
        const hasCooldown = this.#route.past.cooldownMsAt(serial, configNumber) > 0;
        const secret = book.entities.subscriber.at(match.subscriber, book.latestNumber)?.secret;
        if (secret === undefined || !(hasCooldown || covers(task.stretches, turnMs))) continue;
        const isInDoubt =
          (task.lacksReadings && hasUnsureStart) ||
          task.isInDoubt(match, (tag) => this.#firings.knows(match, tag));
        if (!isInDoubt && this.#route.past.isUnaskedFirst(match)) continue;
        match.id = matchIdOf(match, secret);
        yield {
          subscription: task.name,
          subject,
          sequence: this.firingCount++,
          instant,
          limited_fence: hasCooldown ? data.fence : null,
          key: keyOf(match),
          turn_ms: turnMs,
          earlier_ms: Math.max(timeMs, turnMs - 1),
          is_in_doubt: isInDoubt,
          match: JSON.stringify(match),
        };
      }
    }
  }
}
