/** Checkpoints of one large shard, in this process: how much they write, and how long they hold the thread. */
import { PackReader, PackWriter } from '../../../matcher/core/events/pack.ts';
import { RuleBook } from '../../../matcher/core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../../../matcher/core/rules/shard-config-builder.ts';
import { Shard } from '../../../matcher/core/shard.ts';
import { planChanges } from '../../../matcher/replay/plan-config.ts';
import { inSlices } from '../../../matcher/runtime/slices.ts';
import { CellTable } from '../../../shared/cells/cell-table.ts';
import { planBody } from '../../../shared/model/plan.ts';
import { decodeEntry } from '../../../shared/shard-log/entry.ts';
import { toSubjectKey } from '../../../shared/subject.ts';
import { seeded } from '../../support/seeded.ts';
import { RATS, source, TYPES } from './workload.ts';

const CELLS = Array.from({ length: 100 }, (_, index) => `cell-${index}`);
const LANE = { topic: 'feed', partition: 0, epoch: 0 };
/** More than it takes for every block to have folded its deltas once. */
const CHECKPOINTS = 100;

const PLAN = planBody.parse({
  sources: { feed: source('feed') },
  scenarios: { network: { source: 'feed', kind: 'change', field: 'rat' } },
  fences: { half: { cells: CELLS.slice(0, 50) } },
});

/** Each subject has a position and a last value, and half have a visit. */
export class LargeShard {
  stored = new Map();
  #random = seeded(1);
  #book = new RuleBook();
  #builder = new ShardConfigBuilder(this.#book);
  #nowMs = Date.UTC(2026, 4, 1);
  #offset = 0;

  constructor(subjectCount) {
    for (const change of planChanges(PLAN)) this.#book.apply(change);
    this.header = {
      sourceSerial: this.#book.entities.source.at('feed', this.#book.latestNumber).serial,
      configNumber: 0,
    };
    this.shard = new Shard(this.#config(), () => {});
    this.subjectCount = subjectCount;
    this.ingest(subjectCount, (index) => index);
    this.advance();
  }

  static idOf = (index) => String(13_000_000_000 + index);

  /** Events that wait for the clock, by default of subjects drawn at random. */
  ingest(count, subjectAt = () => this.#random.below(this.subjectCount)) {
    const { pick } = this.#random;
    const pack = new PackWriter(this.header);
    for (let index = 0; index < count; index++) {
      const subject = toSubjectKey(LargeShard.idOf(subjectAt(index)));
      const fieldsJson = `{"rat":"${pick(RATS)}","type":"${pick(TYPES)}"}`;
      pack.add({ subject, timeMs: this.#nowMs, cell: pick(CELLS), fieldsJson }, LANE, this.#offset++);
    }
    this.shard.ingest(new PackReader(decodeEntry(pack.seal()).body));
  }

  /** Returns how many times the shard stopped on the way. */
  advance(stepMs = 10_000) {
    this.#nowMs += stepMs;
    let stops = 0;
    while (!this.shard.advance({ ...this.header, clockMs: this.#nowMs, stalledAtMs: null }, 10_000)) stops++;
    return stops;
  }

  change(kind, key, value) {
    this.#book.apply({ number: this.#book.latestNumber + 1, kind, key, value });
    this.shard.configure(this.#config());
  }

  /** Its steps, which end with the bytes that it wrote, keys included. */
  *checkpoint() {
    let bytes = 0;
    yield* this.shard.checkpointInSteps((key, value) => {
      bytes += key.length + (value?.length ?? 0);
      if (value === null) this.stored.delete(key);
      else this.stored.set(key, value);
    });
    return bytes;
  }

  #config() {
    const cells = CellTable.from(CELLS.map((id, index) => [id, index, 0]));
    const tables = { cells, sets: [], lists: new Map(), histories: new Map() };
    return this.#builder.build(this.#book.latestNumber, tables, this.shard?.config);
  }
}

/** Runs a checkpoint as a matcher does, and notes the longest time between two turns of the event loop. */
async function timed(large) {
  let [isDone, longestMs, turnAtMs] = [false, 0, performance.now()];
  const running = inSlices(large.checkpoint(), new AbortController().signal).finally(() => {
    isDone = true;
  });
  do {
    await new Promise((resolve) => setImmediate(resolve));
    longestMs = Math.max(longestMs, performance.now() - turnAtMs);
    turnAtMs = performance.now();
  } while (!isDone);
  return { bytes: await running, longestMs };
}

export async function measureCheckpoints(subjectCount) {
  const large = new LargeShard(subjectCount);
  const full = await timed(large);
  const deltas = [];
  while (deltas.length < CHECKPOINTS) {
    large.ingest(Math.ceil(subjectCount / 100));
    large.advance();
    deltas.push(await timed(large));
  }
  large.ingest(subjectCount);
  large.change('scenario', 'network', null);
  const heaviest = await timed(large);
  const shares = deltas.map(({ bytes }) => bytes / full.bytes);
  return {
    fullBytes: full.bytes,
    meanShare: shares.reduce((sum, share) => sum + share) / shares.length,
    largestShare: Math.max(...shares),
    longestMs: Math.max(...[full, ...deltas, heaviest].map(({ longestMs }) => longestMs)),
  };
}
