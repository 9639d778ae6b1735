/**
 * The outbox's newest change number, as the WAL announces it through the replication slot.
 *
 *     ──── confirmed ──────────── streamed ────▶ WAL
 *          every change before    every commit before it has been announced
 *          it is in Kafka
 *
 * The stream carries only the counter's row. The changes themselves are read from the table, so the slot
 * decides when the relay wakes and who it is, but never what is published.
 */
import { EventEmitter, once } from 'node:events';
import { LogicalReplicationService, type Pgoutput, PgoutputPlugin } from 'pg-logical-replication';

const PUBLICATION = 'weir_outbox';
const REPORT_INTERVAL_MS = 1000;
/** After this long without a word, PostgreSQL frees the slot of a frozen relay, and a relay gives up on it. */
const SILENCE_TIMEOUT_MS = 5000;

export interface StreamPosition {
  /** The newest change announced, or 0. */
  number: number;
  lsn: bigint;
}

function parseLsn(text: string): bigint {
  const [high, low] = text.split('/');
  return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
}

const formatLsn = (lsn: bigint): string =>
  `${(lsn >> 32n).toString(16)}/${(lsn & 0xffff_ffffn).toString(16)}`;

export class OutboxStream {
  readonly #service: LogicalReplicationService;
  readonly #ended = new AbortController();
  readonly #events = new EventEmitter();
  #streamed: StreamPosition = { number: 0, lsn: 0n };
  #confirmed: StreamPosition = this.#streamed;
  #countedNumber = 0;
  #silentMs = 0;
  #reporter: NodeJS.Timeout | undefined;

  constructor(postgresUrl: string) {
    this.#service = new LogicalReplicationService(
      {
        connectionString: postgresUrl,
        application_name: 'weir relay',
        connectionTimeoutMillis: SILENCE_TIMEOUT_MS,
        options: `-c wal_sender_timeout=${SILENCE_TIMEOUT_MS}`,
      },
      // Without the zero, the library confirms whatever it has received on a timer, even with `auto` off.
      { acknowledge: { auto: false, timeoutSeconds: 0 } },
    );
    this.#service.on('error', (error) => this.#ended.abort(error));
    this.#service.on('data', (lsn: string, message: Pgoutput.Message) => this.#onMessage(lsn, message));
    this.#service.on('heartbeat', (lsn: string, _timestamp: number, mustAnswer: boolean) => {
      this.#silentMs = 0;
      this.#streamed = { number: this.#streamed.number, lsn: parseLsn(lsn) };
      if (mustAnswer) this.#report(false);
    });
  }

  /** Aborts, with the cause, once the slot is no longer held. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get position(): StreamPosition {
    return this.#streamed;
  }

  /** Resolves once the slot is held, which lasts until `signal` aborts at most. Call `close` whatever happens. */
  async hold(slot: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => this.#ended.abort(signal.reason), { signal: this.ended });
    this.#service.on('start', () => void this.#events.emit('start'));
    this.#service
      .subscribe(new PgoutputPlugin({ protoVersion: 1, publicationNames: [PUBLICATION] }), slot)
      .then(
        () => this.#ended.abort(new Error('PostgreSQL ended the replication stream')),
        (error) => this.#ended.abort(error),
      );
    this.#reporter = setInterval(() => {
      // Counted in ticks, so that a pause of this process is not taken for the server's silence.
      this.#silentMs += REPORT_INTERVAL_MS;
      if (this.#silentMs > SILENCE_TIMEOUT_MS) this.#ended.abort(new Error('PostgreSQL has gone silent'));
      else this.#report(true);
    }, REPORT_INTERVAL_MS);
    await once(this.#events, 'start', { signal: this.ended }).catch(() => {});
    this.ended.throwIfAborted();
  }

  /** Resolves when a change after `number` has been announced, `timeoutMs` has passed, or the stream ends. */
  async waitBeyond(number: number, timeoutMs: number): Promise<void> {
    if (this.#streamed.number > number) return;
    const timer = setTimeout(() => this.#events.emit('wake'), timeoutMs);
    await once(this.#events, 'wake', { signal: this.ended }).catch(() => {});
    clearTimeout(timer);
  }

  /** Lets PostgreSQL discard the WAL up to a position whose changes are all published. */
  confirm(position: StreamPosition): void {
    if (position.number > this.#confirmed.number) this.#confirmed = position;
  }

  async close(): Promise<void> {
    this.#ended.abort(new Error('the replication stream is closed'));
    clearInterval(this.#reporter);
    await this.#service.stop();
  }

  #onMessage(lsn: string, message: Pgoutput.Message): void {
    this.#silentMs = 0;
    if (message.tag === 'update') this.#countedNumber = Number(message.new.last_change);
    if (message.tag !== 'commit') return;
    this.#streamed = { number: this.#countedNumber, lsn: parseLsn(lsn) };
    this.#events.emit('wake');
  }

  #report(askForAnswer: boolean): void {
    // With nothing owed, the slot follows the WAL's end, or other tables' writes would pile up behind it.
    if (this.#confirmed.number === this.#streamed.number) this.#confirmed = this.#streamed;
    // The library adds one, which would confirm a commit that starts exactly there.
    const lsn = this.#confirmed.lsn > 0n ? this.#confirmed.lsn - 1n : 0n;
    void this.#service.acknowledge(formatLsn(lsn), askForAnswer);
  }
}
