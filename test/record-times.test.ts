import { describe, expect, test } from 'vitest';
import { Batch, RecordPacker } from '../matcher/intake/record-packer.ts';
import { sourceWith } from './support/decoding.ts';

const LANE = { topic: 't', partition: 0, epoch: 0 };

/** The times of the events that records give, or their dead letters' reasons, with so many records in a batch. */
function pack(settings, records, batchSize) {
  const outcomes = [];
  const dispatcher = {
    packer: {
      add: ({ timeMs }) => outcomes.push(new Date(timeMs).toISOString().slice(11, 16)),
      endRecord() {},
    },
    addDeadLetter: ({ reason }) => outcomes.push(reason),
  };
  const packer = new RecordPacker(
    {},
    { id: 's', config: { serial: 1, body: sourceWith(settings) } },
    dispatcher,
  );
  for (let offset = 0, newestMs = -1; offset < records.length; offset += batchSize) {
    const batch = new Batch(packer, { ...LANE, newestMs });
    for (const { ts, timestampMs = Date.now() } of records.slice(offset, offset + batchSize)) {
      const bytes = Buffer.from(settings.columns ? `a,${ts}` : JSON.stringify({ user: 'a', ts }));
      batch.addRecord({ offset, timestampMs, bytes, valueStart: 0, valueEnd: bytes.length });
    }
    newestMs = Math.max(newestMs, batch.newestMs);
  }
  return outcomes;
}

describe.each([{}, { format: 'delimited', columns: ['user', 'ts'] }])('in the format %j', (format) => {
  // Madrid's clocks showed 02:00 to 03:00 from 00:00 UTC, and again from 01:00 UTC.
  test.each([
    ['their timestamps', '02:20@00:20 02:25@01:25', '00:20 01:25'],
    ['a timestamp alone', '02:10@01:10', '01:10'],
    ['a timestamp, if one is delayed', '02:50@00:50 02:05@01:05 02:30@01:10', '00:50 01:05 00:30'],
    ['a timestamp from a slow clock', '02:10@01:08', '01:10'],
    [
      'their order, if all are delayed',
      '01:55@01:10 02:10@01:25 02:35@01:50 02:55@02:10 02:05@02:20',
      '23:55 00:10 00:35 00:55 01:05',
    ],
    ['their order, if sent months later', '02:20 02:40 02:10 02:30 02:50', '00:20 00:40 01:10 01:30 01:50'],
    ['their order, despite a little disorder', '02:58 02:01 02:59 02:02', '00:58 01:01 00:59 01:02'],
  ])('the repeated hour is told by %s', (_, written, expected) => {
    const records = written.split(' ').map((each) => {
      const [local, stamp] = each.split('@');
      return { ts: `2024-10-27 ${local}`, timestampMs: stamp && Date.parse(`2024-10-27T${stamp}Z`) };
    });
    for (const batchSize of [1, 2, 10]) {
      const settings = { ...format, timeFormat: 'iso', timeZone: 'Europe/Madrid' };
      expect(pack(settings, records, batchSize).join(' ')).toBe(expected);
    }
  });

  test('seconds that are read as milliseconds make a dead letter', () => {
    expect(pack(format, [{ ts: 1_700_000_000 }, { ts: 0 }, { ts: 1_700_000_000_000 }], 3)).toEqual([
      expect.stringContaining('epoch-s'),
      expect.stringContaining('before 1990'),
      '22:13',
    ]);
  });
});
