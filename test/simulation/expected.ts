import { toCloudEvent } from '../../matcher/core/delivery/cloud-event.ts';
import { PackReader } from '../../matcher/core/events/pack.ts';
import { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { ShardConfigBuilder } from '../../matcher/core/rules/shard-config-builder.ts';
import { Shard } from '../../matcher/core/shard.ts';
import { Packer } from '../../matcher/intake/packer.ts';
import { ConfigLoader } from '../../shared/config/config-loader.ts';
import { decodeEntry, encodeClock, encodeMarker } from '../../shared/shard-log/entry.ts';
import { compileEventReader } from '../../shared/sources/event-reader.ts';
import { SOURCE_SERIAL } from './story.ts';

/** One shard's log, applied from start to end with no fault. Returns the matches as delivered, in order. */
export async function applyLog(log, { changes, store, index, source }) {
  const book = new RuleBook();
  for (const change of changes) book.apply(change);
  const loader = new ConfigLoader(new ShardConfigBuilder(book), store, index);
  const matches = [];
  const shard = new Shard(await loader.load(0), (match) => {
    const subscriber = book.entities.subscriber.at(match.subscriber, book.latestNumber);
    matches.push({ topic: match.topic, text: JSON.stringify(toCloudEvent(match, subscriber, source)) });
  });
  for (const decoded of log.map(decodeEntry)) {
    const entry = decoded.type === 'pack' ? new PackReader(decoded.body) : decoded;
    if (entry.configNumber > shard.config.number)
      shard.configure(await loader.load(entry.configNumber, shard.config));
    if (decoded.type === 'pack') shard.ingest(entry);
    if (decoded.type === 'clock') shard.advance(entry);
  }
  return { matches, shard };
}

/** The log of an undisturbed run with one shard: each chapter's marker, its events once each, and its clock. */
export function undisturbedLog(source, chapters) {
  const readEvent = compileEventReader(source);
  const header = { sourceSerial: SOURCE_SERIAL, configNumber: 1 };
  return chapters.flatMap(({ configNumber, produced }) => {
    const packer = new Packer(header, 1);
    for (const { event, partition, offset } of produced) {
      packer.add(readEvent(event), { topic: 'feed', partition, epoch: 0 }, offset);
    }
    const clockMs = Math.max(...produced.map(({ event }) => event.ts)) + 1;
    return [
      encodeMarker(configNumber),
      ...packer.take()[0],
      encodeClock({ ...header, clockMs, stalledAtMs: null }),
    ];
  });
}
