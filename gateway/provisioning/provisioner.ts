/**
 * PostgreSQL says what each subscriber should have in Kafka, and the provisioner makes it so:
 *
 *     subscriber   active ──▶ deleting ──▶ deleted      its account, ACLs and topics
 *     topic        creating ──▶ ready ──▶ deleting ──▶ (no row)
 *
 * A state advances only after Kafka has done the step, and every step can be repeated, so whichever
 * gateway comes next finishes what a dead one began. A lock for each subscriber keeps two from interleaving.
 */
import type { Logger } from 'pino';
import { type Database, inTransaction, type Queryable } from '../../shared/database/database.ts';
import { aclKey } from '../../shared/kafka/acl.ts';
import type { Acl, KafkaAdmin } from '../../shared/kafka/client.ts';
import { deliveryTopicPrefix } from '../../shared/topics.ts';
import { fromKafka } from '../http/from-kafka.ts';
import { accountName, groupPrefix } from '../subscribers/names.ts';

const DELIVERY_TOPIC_CONFIGS = {
  // Retention by a match's own time would remove a replayed backlog at once.
  'message.timestamp.type': 'LogAppendTime',
  'max.message.bytes': String(32 * 2 ** 20),
};

interface TopicRow {
  name: string;
  subscriber: string;
  state: 'creating' | 'ready' | 'deleting';
}

const principalOf = (subscriber: string): string => `User:${accountName(subscriber)}`;

/** Reading implies describing. Nothing lets a subscriber write. */
function aclsOf(subscriber: string): Acl[] {
  const read = { principal: principalOf(subscriber), pattern: 'prefixed', operation: 'read' } as const;
  return [
    { ...read, resourceType: 'topic', name: deliveryTopicPrefix(subscriber) },
    { ...read, resourceType: 'group', name: groupPrefix(subscriber) },
  ];
}

/** Held until the transaction ends. Take it before the config lock, never after. */
export async function lockProvisioning(tx: Queryable, subscriber: string): Promise<void> {
  await tx.query("SELECT pg_advisory_xact_lock(hashtext('weir provisioning'), hashtext($1))", [subscriber]);
}

export class Provisioner {
  readonly #db: Database;
  readonly #admin: KafkaAdmin;
  readonly #partitions: number;
  readonly #log: Logger;
  /** Runs that have not begun, which later callers can share, and the last run of each subscriber. */
  readonly #waiting = new Map<string, Promise<void>>();
  readonly #last = new Map<string, Promise<void>>();

  constructor(db: Database, admin: KafkaAdmin, partitions: number, log: Logger) {
    this.#db = db;
    this.#admin = admin;
    this.#partitions = partitions;
    this.#log = log;
  }

  /** The caller holds `lockProvisioning`. The password is kept nowhere but in Kafka. */
  async createAccount(subscriber: string, password: string): Promise<void> {
    const account = this.#admin.setScramPassword(accountName(subscriber), password);
    // The controller applies them in order, so once the ACLs show, so does the account.
    await fromKafka(
      this.#log,
      account.then(() => this.#admin.allow(aclsOf(subscriber))),
    );
  }

  /** Resolves once Kafka agrees with all that was committed for the subscriber before this call. */
  provision(subscriber: string): Promise<void> {
    const waiting = this.#waiting.get(subscriber);
    if (waiting) return waiting;
    // Queued here, as callers that waited on the lock itself would use up the pool.
    const run = (this.#last.get(subscriber) ?? Promise.resolve()).then(() => {
      this.#waiting.delete(subscriber);
      return inTransaction(this.#db, (tx) => this.#provision(tx, subscriber));
    });
    this.#waiting.set(subscriber, run);
    this.#last.set(
      subscriber,
      run.catch(() => {}),
    );
    return run;
  }

  /** Provisions each subscriber for whom Kafka and PostgreSQL disagree. It writes nothing if none does. */
  async reconcile(): Promise<void> {
    const [subscribers, topics, existing, acls] = await Promise.all([
      this.#db.query<{ id: string; state: string }>(
        "SELECT id, state FROM subscribers WHERE state <> 'deleted'",
      ),
      this.#db.query<TopicRow>('SELECT * FROM delivery_topics'),
      this.#admin.listTopics().then((names) => new Set(names)),
      this.#admin
        .listAcls({ pattern: 'prefixed', operation: 'read' })
        .then((all) => new Set(all.map(aclKey))),
    ]);
    const unsettled = new Set([
      ...subscribers
        .filter(({ id, state }) => state !== 'active' || !aclsOf(id).every((acl) => acls.has(aclKey(acl))))
        .map(({ id }) => id),
      ...topics
        .filter(({ name, state }) => state !== 'ready' || !existing.has(name))
        .map((row) => row.subscriber),
    ]);
    for (const subscriber of unsettled) {
      await this.provision(subscriber).catch((error: unknown) =>
        this.#log.warn({ subscriber, cause: String(error) }, 'could not provision a subscriber; retrying'),
      );
    }
  }

  async #provision(tx: Queryable, subscriber: string): Promise<void> {
    await lockProvisioning(tx, subscriber);
    const [{ state }] = await tx.query<{ state: string }>('SELECT state FROM subscribers WHERE id = $1', [
      subscriber,
    ]);
    const topics = await tx.query<TopicRow>('SELECT * FROM delivery_topics WHERE subscriber = $1', [
      subscriber,
    ]);
    if (state === 'deleting') {
      await fromKafka(this.#log, this.#removeAll(subscriber, topics));
      await tx.query('DELETE FROM delivery_topics WHERE subscriber = $1', [subscriber]);
      await tx.query("UPDATE subscribers SET state = 'deleted' WHERE id = $1", [subscriber]);
    } else if (state === 'active') {
      const namesIn = (wanted: string): string[] =>
        topics.filter((row) => row.state === wanted).map((row) => row.name);
      await fromKafka(
        this.#log,
        this.#completeAll(subscriber, namesIn('creating'), namesIn('ready'), namesIn('deleting')),
      );
      await tx.query(
        "UPDATE delivery_topics SET state = 'ready' WHERE name = ANY($1) AND state = 'creating'",
        [namesIn('creating')],
      );
      await tx.query('DELETE FROM delivery_topics WHERE name = ANY($1)', [namesIn('deleting')]);
    }
  }

  async #completeAll(
    subscriber: string,
    creating: string[],
    ready: string[],
    deleting: string[],
  ): Promise<void> {
    const existing = await this.#admin.partitionCounts(ready);
    const missing = [...creating, ...ready.filter((name) => !existing.has(name))];
    await Promise.all([
      this.#admin.allow(aclsOf(subscriber)),
      this.#admin.deleteTopics(deleting),
      ...missing.map((name) =>
        this.#admin.ensureTopic({ name, partitions: this.#partitions, configs: DELIVERY_TOPIC_CONFIGS }),
      ),
    ]);
  }

  async #removeAll(subscriber: string, topics: readonly TopicRow[]): Promise<void> {
    // ACLs first: they are what stops a connection that is already signed in.
    await this.#admin.removeAcls(principalOf(subscriber));
    await this.#admin.deleteScramUser(accountName(subscriber));
    await this.#admin.deleteTopics(topics.map(({ name }) => name));
  }
}
