import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeEntry } from '../../../shared/shard-log/entry.ts';
import { PackReader, PackWriter } from './pack.ts';

const HEADER = { sourceSerial: 7, configNumber: 300 };
const LANES = [
  { topic: 'a', partition: 0, epoch: 0 },
  { topic: 'b', partition: 200, epoch: 3 },
];
const NO_POINT = { lon: Number.NaN, lat: Number.NaN };

function unpack(bytes) {
  const pack = new PackReader(decodeEntry(bytes).body);
  expect(pack).toMatchObject(HEADER);
  const events = [];
  while (pack.next()) {
    const { fields, station, ...rest } = pack.event;
    events.push({ ...rest, cell: station?.id ?? null, fieldsJson: fields.json });
  }
  return events;
}

test('each pack of a writer gives back its events, whole and in order', () => {
  const position = fc.oneof(
    fc.constantFrom(null, '1', '460-00-浙').map((cell) => ({ cell, ...NO_POINT })),
    fc.record({ cell: fc.constant(null), lon: fc.double({ noNaN: true }), lat: fc.double({ noNaN: true }) }),
  );
  const rest = fc.record({
    subject: fc.constantFrom(113800000001, 10, 'imsi-1'),
    timeMs: fc.integer({ min: 0, max: 2 ** 46 }),
    fieldsJson: fc.constantFrom('{}', '{"rat":"5G"}', '{"__proto__":null}'),
    lane: fc.constantFrom(...LANES),
    offset: fc.integer({ min: 0, max: 2 ** 50 }),
  });
  const events = fc.array(
    fc.tuple(position, rest).map(([a, b]) => ({ ...a, ...b })),
    { minLength: 1 },
  );
  const property = fc.property(fc.array(events), (packs) => {
    const writer = new PackWriter(HEADER);
    for (const pack of packs) {
      for (const event of pack) writer.add(event, event.lane, event.offset);
      expect(unpack(writer.seal())).toEqual(pack);
    }
  });
  fc.assert(property, { seed: 1 });
});

test('an event at a known station, with known fields, takes 12 bytes', () => {
  const writer = new PackWriter(HEADER);
  const event = {
    subject: 113800000001,
    timeMs: 1.7e12,
    cell: '460-00-1',
    ...NO_POINT,
    fieldsJson: '{"rat":"5G"}',
  };
  writer.add(event, LANES[0], 1000);
  const first = writer.byteLength;
  writer.add({ ...event, timeMs: event.timeMs + 20 }, LANES[0], 1001);
  expect(writer.byteLength - first).toBe(12);
});
