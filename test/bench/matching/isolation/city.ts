/** A live feed of a whole city, on which a modest subscriber watches its own delay while another does its worst. */
import { setTimeout as sleep } from 'node:timers/promises';
import { login } from '../../../support/api.ts';
import { seeded } from '../../../support/seeded.ts';
import { percentile, startMeter, until } from '../meter.ts';
import { ok } from '../weir-setup.ts';
import { cellId, source, subjectId } from '../workload.ts';

export const EVENTS_A_SECOND = 200;
const TICK_MS = 100;
/** Of each tick's events, these are for the modest subscriber. */
const PROBES_A_TICK = 2;
const BURST_EVENTS_A_SECOND = 40_000;
const API_CALL_EVERY_MS = 200;
const ID = 'city';
const FIELDS = { type: 'string', sequence: 'number', text: 'string' };
export const SCENARIOS = { enter: 'city-enter', dwell: 'city-dwell', event: 'city-event' };
/** A source of few events with a scenario of its name, so that a backtest on it is short. */
export const VILLAGE = 'village';
const VILLAGE_EVENTS = 20_000;

export class City {
  #random = seeded(7);
  #closing = new AbortController();
  #running = [];
  /** By sequence number, when each probe was produced. It is taken out when its match is read. */
  #awaited = new Map();
  #delaysMs = [];
  #callsMs = [];
  #sequence = 0;

  constructor(bench) {
    this.bench = bench;
    this.size = bench.size;
  }

  get admin() {
    return this.bench.setup.admin;
  }

  async open() {
    const { topics, setup } = this.bench;
    await setup.signIn();
    for (const id of [ID, VILLAGE]) {
      await topics.admin.ensureTopic({ name: id, partitions: this.size.partitions });
      await ok(this.admin.put(`/v1/sources/${id}`, { ...source(id), fields: FIELDS }));
    }
    await ok(this.admin.put(`/v1/scenarios/${VILLAGE}`, { source: VILLAGE, kind: 'event' }));
    for (const count of [VILLAGE_EVENTS, this.size.partitions]) {
      await this.#append(Array(count).fill({}), VILLAGE);
      await sleep(TICK_MS);
    }
    for (const [kind, id] of Object.entries(SCENARIOS))
      await ok(this.admin.put(`/v1/scenarios/${id}`, { source: ID, kind }));
    this.modest = await this.subscriber('modest');
    await this.modest.subscribe({ id: 'probes', scenario: SCENARIOS.event, filter: ofType('probe') });
    await this.modest.untilActive('probes');
    await this.burst(this.size.subjects, (subject) => ({ subject }));
    const positions = await topics.ends([`weir.out.modest.${SCENARIOS.event}`]);
    const { signal } = this.#closing;
    this.#running = [
      topics.followFrom(positions, signal, (record) => this.#noteMatch(JSON.parse(String(record.value())))),
      this.#produce(signal),
      this.#call(signal),
    ];
    // `close` throws what they do.
    for (const each of this.#running) each.catch(() => {});
  }

  async close() {
    this.#closing.abort();
    await Promise.all(this.#running);
    await ok(this.admin.put(`/v1/sources/${ID}`, { ...source(ID), fields: FIELDS, paused: true }));
  }

  /** A new subscriber, which has the default quotas unless `body` says otherwise. */
  async subscriber(id, body = {}) {
    const grants = { scenarios: '*', tags: '*' };
    const account = await ok(this.admin.post('/v1/subscribers', { id, grants, ...body }));
    const api = await login(this.bench.stack.info().gatewayUrl, account);
    const read = (subscription) => ok(api.get(`/v1/subscriptions/${subscription}`));
    return {
      id,
      api,
      read,
      subscribe: (subscription) => ok(api.post('/v1/subscriptions', subscription)),
      untilActive: (each) => until(`${each} is active`, async () => (await read(each)).status === 'active'),
    };
  }

  /** Produces `count` events on top of the steady feed. `eventAt` says how each differs from an ordinary one. */
  async burst(count, eventAt, eventsPerSecond = BURST_EVENTS_A_SECOND) {
    const perTick = (eventsPerSecond * TICK_MS) / 1000;
    for (let first = 0; first < count; first += perTick) {
      const length = Math.min(perTick, count - first);
      const events = Array.from({ length }, (_, index) => eventAt(first + index));
      await Promise.all([this.#append(events), sleep(TICK_MS)]);
    }
  }

  /**
   * Runs `work`, and adds to its answer what the modest subscriber and the matchers went through meanwhile.
   * It fails unless every probe of that time is matched.
   */
  async watch(work) {
    await this.#untilMatched();
    [this.#delaysMs, this.#callsMs] = [[], []];
    const { matcher } = this.bench.stack.info().pids;
    const meter = startMeter(matcher);
    const result = await work();
    await this.#untilMatched();
    const { peakBytesEach, cpuSeconds, wallSeconds } = meter();
    return {
      ...result,
      longestDelayMs: percentile(this.#delaysMs, 1),
      /** How far into the work that was, as a share of its probes. */
      longestDelayShare: this.#delaysMs.indexOf(percentile(this.#delaysMs, 1)) / this.#delaysMs.length,
      medianDelayMs: percentile(this.#delaysMs, 0.5),
      longestCallMs: percentile(this.#callsMs, 1),
      peakBytes: Math.max(...peakBytesEach),
      cpuSeconds,
      wallSeconds,
    };
  }

  #untilMatched() {
    const last = this.#sequence;
    const hasAll = () => !((this.#awaited.keys().next().value ?? Infinity) <= last);
    return until('the modest subscriber has its matches', hasAll, { limitMs: 600_000 });
  }

  #noteMatch({ data }) {
    const producedAtMs = this.#awaited.get(data.event.sequence);
    if (this.#awaited.delete(data.event.sequence)) this.#delaysMs.push(performance.now() - producedAtMs);
  }

  async #produce(signal) {
    const length = (EVENTS_A_SECOND * TICK_MS) / 1000;
    while (!signal.aborted) {
      const events = Array.from({ length }, (_, index) => {
        if (index >= PROBES_A_TICK) return {};
        this.#awaited.set(++this.#sequence, performance.now());
        return { type: 'probe', sequence: this.#sequence };
      });
      await Promise.all([this.#append(events), sleep(TICK_MS)]);
    }
  }

  async #call(signal) {
    for (; !signal.aborted; await sleep(API_CALL_EVERY_MS)) {
      const startMs = performance.now();
      await this.modest.read('probes');
      this.#callsMs.push(performance.now() - startMs);
    }
  }

  /** Each subject stays in its own cell. */
  #append(events, topic = ID) {
    const { subjects, cells, partitions } = this.size;
    const ts = Date.now();
    const records = events.map(({ subject = this.#random.below(subjects), ...fields }, index) => ({
      partition: index % partitions,
      key: null,
      value: JSON.stringify({
        msisdn: subjectId(subject),
        ts,
        cell: cellId(subject % cells),
        type: 'update',
        ...fields,
      }),
    }));
    return this.bench.topics.append(topic, records);
  }
}

export const ofType = (type) => ({ event: { type: [type] } });
