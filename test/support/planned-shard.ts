/** One shard with one source, `feed`, made from a plan and driven by hand. */
import { PackReader, PackWriter } from '../../matcher/core/events/pack.ts';
import { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../../matcher/core/rules/shard-config-builder.ts';
import { Shard } from '../../matcher/core/shard.ts';
import { planChanges } from '../../matcher/replay/plan-config.ts';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { planBody } from '../../shared/model/plan.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { toSubjectKey } from '../../shared/subject.ts';

export class PlannedShard {
  matches = [];
  stored = new Map();
  /** Of the next event. */
  offset = 0;
  #book = new RuleBook();
  #builder = new ShardConfigBuilder(this.#book);
  #cells;
  #header;
  #options;

  constructor(plan, cellIds = [], options = {}) {
    this.#options = options;
    for (const change of planChanges(planBody.parse(plan))) this.#book.apply(change);
    this.#cells = CellTable.from(cellIds.map((id, index) => [id, index, 0]));
    const { serial } = this.#book.entities.source.at('feed', this.#book.latestNumber);
    this.#header = { sourceSerial: serial, configNumber: 0 };
    this.restore();
  }

  ingest(events, topic = 'feed') {
    const [pack, lane] = [new PackWriter(this.#header), { topic, partition: 0, epoch: 0 }];
    for (const { id, timeMs, cell = null, fields = {} } of events) {
      const event = {
        subject: toSubjectKey(id),
        timeMs,
        cell,
        lon: NaN,
        lat: NaN,
        fieldsJson: JSON.stringify(fields),
      };
      pack.add(event, lane, this.offset++);
    }
    this.shard.ingest(new PackReader(decodeEntry(pack.seal()).body));
  }

  /** Returns how many times the shard stopped on the way. */
  advanceTo(clockMs) {
    let stops = 0;
    while (!this.shard.advance({ ...this.#header, clockMs, stalledAtMs: null }, 10_000)) stops++;
    return stops;
  }

  /** `edit` gets the entity as it is, and returns it as it is to be, or null. */
  change(kind, key, edit) {
    const { entities, latestNumber } = this.#book;
    this.#book.apply({
      number: latestNumber + 1,
      kind,
      key,
      value: edit(entities[kind].at(key, latestNumber)),
    });
    this.shard.configure(this.#config());
  }

  put = (key, value) => (value === null ? this.stored.delete(key) : this.stored.set(key, value));

  checkpoint() {
    this.shard.checkpoint(this.put);
  }

  /** Throws away all but what is stored. */
  restore() {
    this.shard = new Shard(
      this.#config(),
      (match) => this.matches.push(match),
      (key) => this.stored.get(key),
      this.#options,
    );
  }

  #config() {
    const tables = { cells: this.#cells, sets: [], lists: new Map(), histories: new Map() };
    return this.#builder.build(this.#book.latestNumber, tables, this.shard?.config);
  }
}
