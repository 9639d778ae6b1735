import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import type { ISocketFactoryArgs } from 'kafkajs';
import { splitAddress } from '../address.ts';
import { type KafkaConnection, securityOptions } from './connection.ts';
import { FrameReader } from './frames.ts';
import { type ApiVersions, apis, Connection, Encoder, type Exchange } from './kafkajs-internals.ts';

const DEFAULT_PORT = 9092;
const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 60_000;
const REQUEST_TIMEOUT_MS = 30_000;
/** What a broker is given to finish a request, so that it answers before we give up on it. */
export const BROKER_TIMEOUT_MS = 25_000;

const ignore = (): void => {};
/** Every failure reaches a caller as a rejection, so kafkajs has nothing to add. */
const silent = { namespace: (): object => silent, debug: ignore, info: ignore, warn: ignore, error: ignore };

/** A function chooses by the versions that the broker speaks. */
export type Request<Answer> = Exchange<Answer> | ((versions: ApiVersions) => Exchange<Answer>);

/** One signed-in socket. It is never reconnected: once broken, another takes its place. */
export class BrokerSocket {
  readonly #address: string;
  readonly clientId: string;
  readonly #connection: Connection;
  readonly #ready: Promise<ApiVersions>;

  constructor(address: string, cluster: KafkaConnection, clientId: string) {
    this.#address = address;
    this.clientId = clientId;
    this.#connection = new Connection({
      ...splitAddress(address, DEFAULT_PORT),
      clientId,
      ...securityOptions(cluster),
      logger: silent,
      socketFactory: (options) => this.#open(options),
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
    return this.#within(timeoutMs, async () => {
      // It does nothing unless the broker's session is about to end.
      await this.#authenticate();
      return this.exchange(exchange);
    });
  }

  /** kafkajs rejects whatever is in flight when its socket fails. */
  destroy(reason: string): void {
    this.#connection.socket?.destroy(new Error(reason));
  }

  #open({ host, port, ssl, onConnect }: ISocketFactoryArgs): Socket {
    const frames = new FrameReader((frame) => {
      this.#connection.chunks = [];
      this.#connection.processData(frame);
    });
    const callback = (byteCount: number): boolean => {
      try {
        frames.advance(byteCount);
      } catch (error) {
        socket.destroy(error as Error);
      }
      return true;
    };
    const options = { host, port, onread: { buffer: () => frames.room(), callback } };
    const socket = ssl
      ? connectSecurely({ ...options, servername: isIP(host) ? undefined : host, ...ssl }, onConnect)
      : connect(options, onConnect);
    return socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay(true);
  }

  async #signIn(): Promise<ApiVersions> {
    await this.#connection.connect();
    const { apiVersions } = await this.exchange(apis.apiVersions());
    const versions = Object.fromEntries(apiVersions.map((entry) => [entry.apiKey, entry]));
    this.#connection.setVersions(versions);
    this.#connection.setSupportAuthenticationProtocol(true);
    await this.#authenticate();
    return versions;
  }

  /** Under kafkajs's fixed margin a short session would be renewed at each request, and a broker refuses that. */
  async #authenticate(): Promise<void> {
    const connection = this.#connection;
    await connection.authenticate();
    connection.reauthenticationThreshold = Math.floor(Number(String(connection.sessionLifetime)) / 4);
  }

  /** Not by kafkajs's `send`, which copies a request twice, and fails a whole answer for one partition's error. */
  async exchange<Answer>({ request: { encode, ...api }, response }: Exchange<Answer>): Promise<Answer> {
    const connection = this.#connection;
    const [encoded, correlationId] = [await encode(), connection.nextCorrelationId()];
    const body = Array.isArray(encoded) ? encoded : [encoded.buffer];
    const header = new Encoder(64)
      .writeInt32(0)
      .writeInt16(api.apiKey)
      .writeInt16(api.apiVersion)
      .writeInt32(correlationId)
      .writeString(this.clientId).buffer;
    header.writeInt32BE(body.reduce((sum, { length }) => sum + length, header.length - 4));
    const sendRequest = (): void => {
      connection.socket?.cork();
      for (const part of [header, ...body]) connection.socket?.write(part);
      connection.socket?.uncork();
    };
    connection.failIfNotConnected();
    const { payload } = await new Promise<{ payload: Buffer }>((resolve, reject) =>
      connection.requestQueue.push({
        entry: { ...api, correlationId, resolve, reject },
        expectResponse: true,
        requestTimeout: null,
        sendRequest,
      }),
    );
    return response.decode(payload);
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
