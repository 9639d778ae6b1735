import type { Logger } from 'pino';
import { KafkaAdmin } from './admin.ts';
import { BatchingAppender } from './appender.ts';
import type { KafkaConnection } from './connection.ts';
import type { FetchLimits } from './data-requests.ts';
import { TransactionalWriter } from './fenced-writer.ts';
import { CooperativeMember, type GroupMember, type GroupOptions } from './group.ts';
import type { Appender, FencedWriter, Reader } from './log.ts';
import { FetchingReader } from './reader.ts';
import { Sockets } from './sockets.ts';
import { Topology } from './topology.ts';

export type { Acl, AclFilter } from './acl.ts';
export type { GroupOffset, KafkaAdmin, TopicSpec } from './admin.ts';
export {
  connectionFromProperties,
  type KafkaConnection,
  ownKafkaConnection,
  propertiesOf,
} from './connection.ts';
export { KafkaError } from './errors.ts';
export type { GroupMember, GroupOptions, Unit } from './group.ts';
export type { PartitionOffsets } from './offsets.ts';

interface Closable {
  close(): Promise<void>;
}

/**
 * One Kafka cluster. It connects when first used, and again after any failure. A call rides out a
 * leader's move or a loading coordinator, but otherwise makes one attempt: its caller retries.
 */
export class KafkaClient {
  readonly admin: KafkaAdmin;
  readonly #connection: KafkaConnection;
  readonly #clientId: string;
  readonly #log: Logger;
  readonly #topology: Topology;
  readonly #members = new Set<GroupMember>();
  readonly #closers = new Set<() => Promise<void>>();
  #closed = false;

  constructor(connection: KafkaConnection, clientId: string, log: Logger) {
    this.#connection = connection;
    this.#clientId = clientId;
    this.#log = log;
    this.#topology = new Topology(connection.brokers, this.#openSockets().sockets);
    this.admin = new KafkaAdmin(this.#topology, this.#openSockets().sockets);
  }

  /** Closing rejects the appends that are still under way. */
  openAppender(): Appender & Closable {
    const { sockets, close } = this.#openSockets();
    const appender = new BatchingAppender(this.#topology, sockets);
    return { append: appender.append.bind(appender), close };
  }

  openReader(limits: Partial<FetchLimits> = {}): Reader & Closable {
    const { sockets, close } = this.#openSockets(() => reader.abandonReads());
    const reader: FetchingReader = new FetchingReader(this.#topology, sockets, {
      maxWaitMs: 500,
      maxPartitionBytes: 2 ** 20,
      ...limits,
    });
    return { read: reader.read.bind(reader), close };
  }

  /** Resolves once earlier writers are fenced and their open transaction is finished. */
  async openFencedWriter(transactionalId: string, topic: string, partition: number): Promise<FencedWriter> {
    const { sockets, close } = this.#openSockets();
    try {
      const writer = await TransactionalWriter.open(this.#topology, sockets, transactionalId, {
        topic,
        partition,
      });
      return { commit: writer.commit.bind(writer), close };
    } catch (error) {
      await close();
      throw error;
    }
  }

  joinGroup(options: GroupOptions): GroupMember {
    const joins = this.#openSockets();
    const heartbeats = this.#openSockets();
    const sockets = { joins: joins.sockets, heartbeats: heartbeats.sockets };
    const member = new CooperativeMember(options, this.#topology, sockets, this.#log);
    this.#members.add(member);
    return member;
  }

  /** A client of another cluster. It closes with this one, if not before. */
  openCluster(connection: KafkaConnection): Pick<KafkaClient, 'admin' | 'openReader' | 'close'> {
    const other = new KafkaClient(connection, this.#clientId, this.#log);
    const close = (): Promise<void> => {
      this.#closers.delete(close);
      return other.close();
    };
    this.#closers.add(close);
    return { admin: other.admin, openReader: other.openReader.bind(other), close };
  }

  /** Leaves groups first, since a handover may still need to write. */
  async close(): Promise<void> {
    await Promise.all([...this.#members].map((member) => member.leave()));
    this.#closed = true;
    await Promise.all([...this.#closers].map((close) => close()));
  }

  #openSockets(onClose?: () => void): { sockets: Sockets } & Closable {
    if (this.#closed) throw new Error('The Kafka client is closed');
    const sockets = new Sockets(this.#connection, this.#clientId);
    const close = async (): Promise<void> => {
      this.#closers.delete(close);
      onClose?.();
      sockets.close();
    };
    this.#closers.add(close);
    return { sockets, close };
  }
}
