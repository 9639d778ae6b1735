import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TopicPartition } from './data-requests.ts';
import { briefly, Code, check, errorFor } from './errors.ts';
import { apis, Encoder, type MetadataAnswer } from './kafkajs-internals.ts';
import { metadataRequest } from './metadata-request.ts';
import type { LedPartition } from './offsets.ts';
import type { Request, Sockets } from './sockets.ts';
import { Witnesses } from './witnesses.ts';

const LOOKUP_TIMEOUT_MS = 10_000;
/** So that one broker's death holds no clock. */
const MIN_WITNESSES = 2;
const COORDINATOR_TYPES = { group: 0, transaction: 1 };

export interface Leader {
  /** Undefined while the partition has no leader. */
  address: string | undefined;
  /** Rises with each election. -1 if the broker does not say. */
  epoch: number;
  /** Other brokers that would know of a later election. */
  witnesses: string[];
}

/** By partition. */
export type Leaders = Leader[];

function addressOf({ host, port }: { host: string; port: number }): string {
  return `${host}:${port}`;
}

/** Which broker serves what. Answers are remembered until a request that relied on one fails. */
export class Topology {
  readonly #sockets: Sockets;
  readonly #bootstrap: readonly string[];
  /** Brokers to ask, the last one that answered first. */
  #contacts: string[];
  readonly #topics = new Map<string, { id: string | undefined; leaders: Leaders }>();
  /** Topics to look up again before their leaders are used. */
  readonly #doubted = new Set<string>();
  readonly #witnesses = new Witnesses((address, topics) => this.#askWitness(address, topics));
  readonly #coordinators = new Map<string, string>();
  #nextLookup: { topics: Set<string>; answer: Promise<Map<string, Leaders | Error>> } | undefined;

  constructor(bootstrap: readonly string[], sockets: Sockets) {
    this.#sockets = sockets;
    this.#bootstrap = bootstrap;
    this.#contacts = [...bootstrap];
  }

  /** Asks afresh. Look-ups made in one turn share a request, and fail one by one. */
  async lookUp(topic: string): Promise<Leaders> {
    if (!this.#nextLookup) {
      const topics = new Set<string>();
      const answer = nextTurn().then(() => {
        this.#nextLookup = undefined;
        return this.#refresh([...topics]);
      });
      this.#nextLookup = { topics, answer };
    }
    this.#nextLookup.topics.add(topic);
    const found = (await this.#nextLookup.answer).get(topic);
    if (Array.isArray(found)) return found;
    throw found ?? errorFor(Code.unknownTopicOrPartition, `Topic ${topic}`);
  }

  /** As of the last look-up. A topic that is made again under its old name has a new id. */
  topicId(topic: string): string | undefined {
    return this.#topics.get(topic)?.id;
  }

  /** Runs `request` against the partition's leader, following it if it moves. */
  onLeader<T>(
    topic: string,
    partition: number,
    request: (address: string, leaderEpoch: number) => Promise<T>,
  ): Promise<T> {
    return briefly(async () => {
      const known = this.#doubted.has(topic) ? undefined : this.#leaderOf({ topic, partition });
      const leader = known?.address ? known : (await this.lookUp(topic))[partition];
      if (!leader?.address) {
        const code = leader ? Code.leaderNotAvailable : Code.unknownTopicOrPartition;
        throw errorFor(code, `${topic}[${partition}]`);
      }
      try {
        return await request(leader.address, leader.epoch);
      } catch (error) {
        this.#doubted.add(topic);
        throw error;
      }
    });
  }

  /** For when the broker that answered last turns out to be behind. */
  askAnotherBroker(): void {
    this.#contacts = [...this.#contacts.slice(1), ...this.#contacts.slice(0, 1)];
  }

  /** Asks other brokers who leads the partition, unless they have just said. It does not wait for them. */
  watchLeader(led: LedPartition): void {
    this.#witnesses.renew(this.#leaderOf(led)?.witnesses ?? [], led.topic);
  }

  /** Waits briefly for the word that `isStillLeader` lacks. */
  async hearOfLeader(led: LedPartition, atMs: number): Promise<void> {
    if (this.isStillLeader(led, atMs)) return;
    await this.#witnesses.hear(this.#leaderOf(led)?.witnesses ?? [], led.topic);
    // The witnesses may be down. A leader that still hears from its controller will leave them out.
    if (!this.isStillLeader(led, atMs)) this.#doubted.add(led.topic);
  }

  /** Whether another broker, if there is one, knew of no later leader shortly before `atMs`. */
  isStillLeader(led: LedPartition, atMs: number): boolean {
    const leader = this.#leaderOf(led);
    return leader?.epoch === led.leaderEpoch && this.#witnesses.haveSpoken(leader.witnesses, led.topic, atMs);
  }

  onCoordinator<T>(
    type: keyof typeof COORDINATOR_TYPES,
    id: string,
    request: (address: string) => Promise<T>,
  ): Promise<T> {
    const key = `${type} ${id}`;
    return briefly(async () => {
      let address = this.#coordinators.get(key);
      if (!address) {
        const answer = await this.#ask(
          apis.findCoordinator({ groupId: id, coordinatorType: COORDINATOR_TYPES[type] }),
        );
        check(answer, `The coordinator of ${key}`);
        address = addressOf(answer.coordinator);
        this.#coordinators.set(key, address);
      }
      try {
        return await request(address);
      } catch (error) {
        this.#coordinators.delete(key);
        throw error;
      }
    });
  }

  onController<T>(request: (address: string) => Promise<T>): Promise<T> {
    return briefly(async () => {
      const { brokers, controllerId } = await this.#cluster();
      const controller = brokers.find(({ nodeId }) => nodeId === controllerId);
      if (!controller) throw errorFor(Code.notController, 'The cluster');
      return request(addressOf(controller));
    });
  }

  async brokers(): Promise<{ nodeId: number; address: string }[]> {
    return (await this.#cluster()).brokers.map((broker) => ({
      nodeId: broker.nodeId,
      address: addressOf(broker),
    }));
  }

  async replicationFactor(topic: string): Promise<number> {
    const [{ topicErrorCode, partitionMetadata }] = (await this.#metadata([topic])).topicMetadata;
    check({ errorCode: topicErrorCode }, `Topic ${topic}`);
    return Math.min(...partitionMetadata.map(({ replicas }) => replicas.length));
  }

  async allTopics(): Promise<string[]> {
    const { topicMetadata } = await this.#metadata([]);
    return topicMetadata.filter(({ isInternal }) => !isInternal).map(({ topic }) => topic);
  }

  #cluster(): Promise<MetadataAnswer> {
    const exchange = apis.metadata({ topics: [], allowAutoTopicCreation: false });
    // kafkajs encodes an empty list as "every topic".
    exchange.request.encode = async () => new Encoder().writeInt32(0).writeInt8(0);
    return this.#ask(exchange);
  }

  #leaderOf({ topic, partition }: TopicPartition): Leader | undefined {
    return this.#topics.get(topic)?.leaders[partition];
  }

  async #refresh(topics: string[]): Promise<Map<string, Leaders | Error>> {
    const { brokers, topicMetadata } = await this.#metadata(topics);
    const found = new Map<string, Leaders | Error>();
    let isBehind = false;
    for (const metadata of topicMetadata) {
      const { topic, topicErrorCode } = metadata;
      if (topicErrorCode !== Code.none) {
        this.#doubted.add(topic);
        found.set(topic, errorFor(topicErrorCode, `Topic ${topic}`));
        continue;
      }
      const adopted = this.#adopt(metadata, brokers);
      isBehind ||= adopted.isBehind;
      this.#doubted.delete(topic);
      found.set(topic, adopted.leaders);
    }
    if (isBehind) this.askAnotherBroker();
    return found;
  }

  /** A broker that is behind may name an earlier leader. The later one is kept. */
  #adopt(
    { topic, topicId, partitionMetadata }: MetadataAnswer['topicMetadata'][number],
    brokers: MetadataAnswer['brokers'],
  ): { leaders: Leaders; isBehind: boolean } {
    const addresses = new Map(brokers.map((broker) => [broker.nodeId, addressOf(broker)]));
    const known = this.#topics.get(topic);
    const leaders = topicId !== undefined && known?.id === topicId ? [...known.leaders] : [];
    let isBehind = false;
    for (const { partitionId, leader, leaderEpoch: epoch = -1, replicas } of partitionMetadata) {
      if (epoch < (leaders[partitionId]?.epoch ?? -1)) {
        isBehind = true;
        continue;
      }
      // Only another replica can take over, and it is the first to know. One that is not listed is down.
      const candidates = epoch < 0 || replicas.length < 2 ? [] : new Set([...replicas, ...addresses.keys()]);
      const witnesses = [...candidates]
        .flatMap((nodeId) => (nodeId === leader ? [] : (addresses.get(nodeId) ?? [])))
        .slice(0, Math.max(MIN_WITNESSES, replicas.length - 1));
      leaders[partitionId] = { address: addresses.get(leader), epoch, witnesses };
    }
    this.#topics.set(topic, { id: topicId, leaders });
    return { leaders, isBehind };
  }

  async #askWitness(address: string, topics: string[]): Promise<void> {
    const request: Request<MetadataAnswer> = (versions) => metadataRequest(topics, versions);
    const { brokers, topicMetadata } = await this.#sockets.send(address, request, LOOKUP_TIMEOUT_MS);
    for (const metadata of topicMetadata) {
      // It is asked about leaders only, and may be behind on whether the topic was made again.
      if (metadata.topicErrorCode === Code.none && metadata.topicId === this.topicId(metadata.topic))
        this.#adopt(metadata, brokers);
    }
  }

  async #metadata(topics: string[]): Promise<MetadataAnswer> {
    const answer = await this.#ask((versions) => metadataRequest(topics, versions));
    const contacts = [...this.#contacts.slice(0, 1), ...answer.brokers.map(addressOf), ...this.#bootstrap];
    this.#contacts = [...new Set(contacts)];
    return answer;
  }

  async #ask<Answer>(request: Request<Answer>): Promise<Answer> {
    let failure: unknown = new Error('No Kafka brokers are configured');
    for (const address of this.#contacts) {
      try {
        const answer = await this.#sockets.send(address, request, LOOKUP_TIMEOUT_MS);
        this.#contacts = [...new Set([address, ...this.#contacts])];
        return answer;
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }
}
