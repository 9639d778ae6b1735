import { PackReader, PackWriter } from '../../matcher/core/events/pack.ts';
import { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../../matcher/core/rules/shard-config-builder.ts';
import { Shard } from '../../matcher/core/shard.ts';
import { ConfigLoader } from '../../shared/config/config-loader.ts';
import { decodeEntry, encodeClock } from '../../shared/shard-log/entry.ts';
import { ONLY_SHARD } from '../../shared/storage/shard-files.ts';
import { toSubjectKey } from '../../shared/subject.ts';

export const decoded = ({ subject, timeMs, fields = {} }) => ({
  subject: toSubjectKey(subject),
  timeMs,
  cell: null,
  lon: fields.lon ?? NaN,
  lat: fields.lon === undefined ? NaN : 0,
  fieldsJson: JSON.stringify(fields),
});

/** One shard of any number of sources, driven by hand. */
export async function shardByHand(changes, store?, options = {}) {
  const book = new RuleBook();
  for (const change of changes) book.apply(change);
  const load = () =>
    new ConfigLoader(new ShardConfigBuilder(book), store, ONLY_SHARD).load(book.latestNumber);
  const [matches, stored] = [[], new Map()];
  const onMatch = (match) => matches.push(JSON.parse(JSON.stringify(match)));
  let shard = new Shard(await load(), onMatch, undefined, options);
  let offset = 0;
  const header = (id) => ({
    sourceSerial: book.entities.source.at(id, book.latestNumber).serial,
    configNumber: 0,
  });
  /** Returns the keys that it wrote. */
  const checkpoint = () => {
    const keys = [];
    shard.checkpoint((key, value) => {
      if (value) keys.push(key);
      return value ? stored.set(key, value) : stored.delete(key);
    });
    return keys;
  };
  const open = () => {
    shard = new Shard(shard.config, onMatch, (key) => stored.get(key), options);
  };
  return {
    matches,
    stored,
    book,
    checkpoint,
    open,
    core: () => shard,
    ingest(event) {
      const pack = new PackWriter(header(event.source));
      pack.add(decoded(event), { topic: 't', partition: 0, epoch: 0 }, offset++);
      shard.ingest(new PackReader(decodeEntry(pack.seal()).body));
    },
    advance: (id, clockMs, more = {}, maxMatches?) =>
      shard.advance(
        decodeEntry(encodeClock({ ...header(id), clockMs, stalledAtMs: null, ...more })),
        maxMatches,
      ),
    stopWaiting: () => shard.stopWaiting(),
    async change(kind, key, edit) {
      const value = edit(book.entities[kind].at(key, book.latestNumber));
      book.apply({ number: book.latestNumber + 1, kind, key, value });
      shard.configure(await load());
    },
    restore() {
      checkpoint();
      open();
    },
    /** Goes on as the heir of these subjects. */
    inherit(subjects) {
      const keys = subjects.map(toSubjectKey);
      stored.clear();
      shard.bequeath(
        (key) => keys.includes(key),
        true,
        (key, value) => value && stored.set(key, value),
      );
      open();
    },
  };
}
