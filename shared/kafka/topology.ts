import { setImmediate as nextTurn } from 'node:timers/promises';
import { briefly, Code, check, errorFor } from './errors.ts';
import { apis, Encoder, type MetadataAnswer } from './kafkajs-internals.ts';
import { metadataRequest } from './metadata-request.ts';
import type { Request, Sockets } from './sockets.ts';

const LOOKUP_TIMEOUT_MS = 10_000;
const COORDINATOR_TYPES = { group: 0, transaction: 1 };

/** The address of each partition's leader, if it has one. */
export type Leaders = (string | undefined)[];

function addressOf({ host, port }: { host: string; port: number }): string {
  return `${host}:${port}`;
}

/** Which broker serves what. Answers are remembered until a request that relied on one fails. */
export class Topology {
  readonly #sockets: Sockets;
  readonly #bootstrap: readonly string[];
  /** Brokers to ask, the last one that answered first. */
  #contacts: string[];
  readonly #leaders = new Map<string, Leaders>();
  readonly #topicIds = new Map<string, string | undefined>();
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
    return this.#topicIds.get(topic);
  }

  /** Runs `request` against the partition's leader, following it if it moves. */
  onLeader<T>(topic: string, partition: number, request: (address: string) => Promise<T>): Promise<T> {
    return briefly(async () => {
      const address = this.#leaders.get(topic)?.[partition] ?? (await this.#findLeader(topic, partition));
      try {
        return await request(address);
      } catch (error) {
        this.#leaders.delete(topic);
        throw error;
      }
    });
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

  async #findLeader(topic: string, partition: number): Promise<string> {
    const leaders = await this.lookUp(topic);
    const address = leaders[partition];
    if (address) return address;
    const code = partition in leaders ? Code.leaderNotAvailable : Code.unknownTopicOrPartition;
    throw errorFor(code, `${topic}[${partition}]`);
  }

  async #refresh(topics: string[]): Promise<Map<string, Leaders | Error>> {
    const { brokers, topicMetadata } = await this.#metadata(topics);
    const addresses = new Map(brokers.map((broker) => [broker.nodeId, addressOf(broker)]));
    const found = new Map<string, Leaders | Error>();
    for (const { topic, topicId, topicErrorCode, partitionMetadata } of topicMetadata) {
      if (topicErrorCode !== Code.none) {
        this.#leaders.delete(topic);
        found.set(topic, errorFor(topicErrorCode, `Topic ${topic}`));
        continue;
      }
      const leaders: Leaders = [];
      for (const { partitionId, leader } of partitionMetadata) leaders[partitionId] = addresses.get(leader);
      this.#leaders.set(topic, leaders);
      this.#topicIds.set(topic, topicId);
      found.set(topic, leaders);
    }
    return found;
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
