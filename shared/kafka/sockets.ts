import { type KafkaConnection, securityOptions } from './connection.ts';
import { type ApiVersions, apis, Connection, type Exchange, socketFactory } from './kafkajs-internals.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 30_000;
/** What a broker is given to finish a request, so that it answers before we give up on it. */
export const BROKER_TIMEOUT_MS = 25_000;

const ignore = (): void => {};
/** Every failure reaches a caller as a rejection, so kafkajs has nothing to add. */
const silent = { namespace: (): object => silent, debug: ignore, info: ignore, warn: ignore, error: ignore };

/** A function chooses by the versions that the broker speaks. */
export type Request<Answer> = Exchange<Answer> | ((versions: ApiVersions) => Exchange<Answer>);

/** One signed-in socket. It is never reconnected: once broken, another takes its place. */
class BrokerSocket {
  readonly #address: string;
  readonly #connection: Connection;
  readonly #ready: Promise<ApiVersions>;

  constructor(address: string, cluster: KafkaConnection, clientId: string) {
    const [, host = '', port = '9092'] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(address) ?? [];
    this.#address = address;
    this.#connection = new Connection({
      host,
      port: Number(port),
      clientId,
      ...securityOptions(cluster),
      logger: silent,
      socketFactory: (options) => socketFactory(options).setNoDelay(true),
      // Our own timers come first. kafkajs's poll ten times a second, and leave a stuck socket in use.
      connectionTimeout: 2 * CONNECT_TIMEOUT_MS,
      enforceRequestTimeout: false,
    });
    this.#ready = this.#within(CONNECT_TIMEOUT_MS, () => this.#signIn());
  }

  get broken(): boolean {
    return !this.#connection.socket?.writable;
  }

  async send<Answer>(request: Request<Answer>, timeoutMs: number): Promise<Answer> {
    const versions = await this.#ready;
    const exchange = typeof request === 'function' ? request(versions) : request;
    return this.#within(timeoutMs, () => this.#exchange(exchange));
  }

  /** kafkajs rejects whatever is in flight when its socket fails. */
  destroy(reason: string): void {
    this.#connection.socket?.destroy(new Error(reason));
  }

  async #signIn(): Promise<ApiVersions> {
    await this.#connection.connect();
    const { apiVersions } = await this.#exchange(apis.apiVersions());
    const versions = Object.fromEntries(apiVersions.map((entry) => [entry.apiKey, entry]));
    this.#connection.setVersions(versions);
    this.#connection.setSupportAuthenticationProtocol(true);
    await this.#connection.authenticate();
    return versions;
  }

  /** Skips kafkajs's `parse`, which fails a whole answer for one partition's error. */
  #exchange<Answer>({ request, response }: Exchange<Answer>): Promise<Answer> {
    return this.#connection.send({ request, response: { decode: response.decode, parse: (it) => it } });
  }

  async #within<T>(timeoutMs: number, work: () => Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    try {
      // A deadline of our own: kafkajs never answers for a socket that ended before it was connected.
      return await new Promise<T>((resolve, reject) => {
        timer = setTimeout(() => reject(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
        work().then(resolve, reject);
      });
    } catch (cause) {
      this.destroy('an earlier request failed');
      throw new Error(`Kafka at ${this.#address}: ${(cause as Error).message}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * A socket to each broker, opened when first needed. A broker answers a socket's requests one at a
 * time, so work that must not wait for other work takes a pool of its own.
 */
export class Sockets {
  readonly #cluster: KafkaConnection;
  readonly #clientId: string;
  readonly #byAddress = new Map<string, BrokerSocket>();
  #closed = false;

  constructor(cluster: KafkaConnection, clientId: string) {
    this.#cluster = cluster;
    this.#clientId = clientId;
  }

  async send<Answer>(
    address: string,
    request: Request<Answer>,
    timeoutMs = REQUEST_TIMEOUT_MS,
  ): Promise<Answer> {
    this.throwIfClosed();
    let socket = this.#byAddress.get(address);
    if (!socket || socket.broken) {
      socket?.destroy('closed by the broker');
      socket = new BrokerSocket(address, this.#cluster, this.#clientId);
      this.#byAddress.set(address, socket);
    }
    return socket.send(request, timeoutMs);
  }

  throwIfClosed(): void {
    if (this.#closed) throw new Error('The connection to Kafka is closed');
  }

  close(): void {
    this.#closed = true;
    for (const socket of this.#byAddress.values()) socket.destroy('closed');
    this.#byAddress.clear();
  }
}
