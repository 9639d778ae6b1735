import { createRequire } from 'node:module';
import { gzipSync } from 'node:zlib';
import { crc32c } from '@node-rs/crc32';
import fc from 'fast-check';
import { compressFrameSync } from 'lz4-napi';
import { compressSync } from 'snappy';
import { describe, expect, test } from 'vitest';
import { decodeBatches } from './batch-decoder.ts';
import { encodeBatch, maxRecordBytes } from './batch-encoder.ts';
import { At, Attribute } from './batch-layout.ts';
import { decompress, MAX_DECOMPRESSED_BYTES } from './decompress.ts';

// kafkajs's encoder shares nothing with ours.
const require = createRequire(import.meta.url);
const { RecordBatch } = require('kafkajs/src/protocol/recordBatch/v0');
const Record = require('kafkajs/src/protocol/recordBatch/record/v0');

const NOW = 1_800_000_000_000;

/** Edits a batch as a broker would, and sets its length and checksum right again. */
function placed(original, baseOffset, edit = () => {}) {
  const batch = Buffer.from(original);
  batch.writeBigInt64BE(BigInt(baseOffset), At.baseOffset);
  edit(batch);
  batch.writeInt32BE(batch.length - At.leaderEpoch, At.length);
  batch.writeUInt32BE(crc32c(batch.subarray(At.attributes)), At.crc);
  return batch;
}

const stamp = (producer) => ({ producerId: BigInt(producer), producerEpoch: 0, baseSequence: 0 });
const keyless = (values) => values.map((value) => ({ key: null, value }));
const plain = (offset, ...values) => placed(encodeBatch(keyless(values), NOW), offset);
const inTransaction = (offset, producer, value, key = null) =>
  placed(encodeBatch([{ key, value }], NOW, stamp(producer)), offset);
const marker = (offset, producer, type) =>
  placed(
    inTransaction(0, producer, Buffer.alloc(6), Buffer.of(0, 0, 0, type === 'commit' ? 1 : 0)),
    offset,
    (batch) => batch.writeInt16BE(Attribute.transactional | Attribute.control, At.attributes),
  );

function read(batches, from = 0, aborted = [], pick = (record) => String(record.value())) {
  const { forEach, nextOffset } = decodeBatches(Buffer.concat(batches), from, aborted);
  const seen = [];
  forEach((record) => seen.push(pick(record)));
  return { seen, nextOffset };
}

describe('record batches', () => {
  const field = fc.oneof(
    fc.constant(null),
    fc.string({ unit: 'grapheme' }),
    fc.uint8Array({ maxLength: 300, size: 'max' }),
  );
  const record = fc.record({ key: field, value: field, headers: fc.dictionary(fc.string(), fc.string()) });
  const bytesOf = (it) => (it === null ? null : Buffer.from(it));

  test('whatever is encoded is decoded again, within its estimated size', () => {
    fc.assert(
      fc.property(fc.array(record, { minLength: 1, maxLength: 80, size: 'max' }), (records) => {
        const batch = placed(encodeBatch(records, NOW), 2 ** 40);
        const { seen } = read([batch], 0, [], (it) => [it.offset, it.headers(), it.key(), it.value()]);
        expect(seen).toEqual(
          records.map((it, index) => [
            2 ** 40 + index,
            { ...it.headers },
            bytesOf(it.key),
            bytesOf(it.value),
          ]),
        );
        expect(batch.length).toBeLessThanOrEqual(
          records.reduce((sum, it) => sum + maxRecordBytes(it), At.records),
        );
      }),
      { seed: 5, numRuns: 60 },
    );
  });

  test("the bytes equal those of kafkajs's encoder", async () => {
    const records = [
      { key: 'k', value: 'é'.repeat(9000), headers: { a: 'b' } },
      { key: null, value: null },
    ];
    const theirs = await RecordBatch({
      firstTimestamp: NOW,
      maxTimestamp: NOW,
      partitionLeaderEpoch: -1,
      lastOffsetDelta: 1,
      transactional: true,
      producerId: 7,
      records: records.map((it, offsetDelta) => Record({ ...it, offsetDelta })),
    });
    expect(encodeBatch(records, NOW, stamp(7))).toEqual(theirs.buffer);
  });

  test('timestamps far apart in one batch are exact, unless the broker set the time', async () => {
    const deltas = [0, -NOW, 2 ** 33 + 1, -65];
    const { buffer } = await RecordBatch({
      firstTimestamp: NOW,
      maxTimestamp: NOW + 9,
      lastOffsetDelta: 3,
      records: deltas.map((timestampDelta, offsetDelta) =>
        Record({ value: 'v', timestampDelta, offsetDelta }),
      ),
    });
    const times = (batch) => read([batch], 0, [], (it) => it.timestampMs - NOW).seen;
    expect(times(buffer)).toEqual(deltas);
    expect(times(placed(buffer, 0, (it) => it.writeInt16BE(Attribute.logAppendTime, At.attributes)))).toEqual(
      [9, 9, 9, 9],
    );
  });

  test('records before the offset asked for are skipped', () => {
    expect(read([plain(10, 'a', 'b', 'c')], 11)).toEqual({ seen: ['b', 'c'], nextOffset: 13 });
  });

  test('a last batch cut at any byte is left for the next read', () => {
    const last = plain(1, 'b');
    for (let length = 0; length < last.length; length++) {
      expect(read([plain(0, 'a'), last.subarray(0, length)])).toEqual({ seen: ['a'], nextOffset: 1 });
    }
  });

  test('a batch that compaction has emptied is stepped over', () => {
    const empty = placed(plain(0, 'a', 'b').subarray(0, At.records), 4, (it) =>
      it.writeInt32BE(0, At.recordCount),
    );
    expect(read([empty], 3)).toEqual({ seen: [], nextOffset: 6 });
  });

  test('damage is an error, never a record', () => {
    expect(() => read([plain(0, 'abc').fill('x', At.records + 7, At.records + 8)])).toThrow('checksum');
    expect(() => read([plain(0, 'abc').fill(1, At.magic, At.magic + 1)])).toThrow('Record format 1');
    expect(() => read([placed(plain(0, 'a'), 0, (it) => it.writeInt32BE(2, At.recordCount))])).toThrow(
      'malformed',
    );
  });

  test('any interleaving of transactions, read from any offset, gives just the committed records', () => {
    const steps = fc.array(fc.tuple(fc.nat(2), fc.constantFrom('write', 'write', 'commit', 'abort')), {
      maxLength: 40,
      size: 'max',
    });
    fc.assert(
      fc.property(steps, fc.nat(20), (script, from) => {
        const log = [];
        const committed = [];
        const aborted = [];
        const open = [[], [], []];
        for (const [producerId, action] of [...script, [0, 'abort'], [1, 'commit'], [2, 'abort']]) {
          const offset = log.length;
          if (action === 'write') {
            open[producerId].push(offset);
            log.push(inTransaction(offset, producerId, 'v', Buffer.alloc(4)));
            continue;
          }
          const written = open[producerId].splice(0);
          if (action === 'commit') committed.push(...written);
          else if (written.length > 0 && offset >= from)
            aborted.push({ producerId, firstOffset: written[0] });
          log.push(marker(offset, producerId, action));
        }
        expect(read(log.slice(from), from, aborted, (it) => it.offset)).toEqual({
          seen: committed.filter((offset) => offset >= from).sort((a, b) => a - b),
          nextOffset: Math.max(from, log.length),
        });
      }),
      { seed: 9, numRuns: 300 },
    );
  });
});

describe('decompression', () => {
  /** A zstd frame of run-length blocks, each 128 KiB of "x". */
  function zstdRuns(count) {
    const blocks = Array.from({ length: count }, (_, index) =>
      Buffer.of(index === count - 1 ? 3 : 2, 0, 0x10, 0x78),
    );
    return Buffer.concat([Buffer.from('28b52ffd0058', 'hex'), ...blocks]);
  }

  test('a bare snappy block, as librdkafka writes', () => {
    // Eight bytes: the literal "ab", then a copy of six from two back.
    expect(String(decompress(2, Buffer.of(8, 0x04, 0x61, 0x62, 0x09, 2)))).toBe('abababab');
  });

  test('an lz4 frame with checksums', () => {
    const text = 'weir '.repeat(100_000);
    const frame = compressFrameSync(text, { blockChecksums: true, contentChecksum: true });
    expect(String(decompress(3, frame))).toBe(text);
  });

  test('a batch that would grow past the limit is refused, and the next is still read', () => {
    const huge = Buffer.alloc(MAX_DECOMPRESSED_BYTES + 1);
    const bombs = [gzipSync(huge, { level: 1 }), compressSync(huge), compressFrameSync(huge), zstdRuns(1025)];
    for (const [index, bomb] of bombs.entries()) {
      expect(() => decompress(index + 1, bomb)).toThrow('more than 128 MiB');
    }
    expect(String(decompress(4, zstdRuns(2)))).toBe('x'.repeat(2 ** 18));
  });

  test.each([1, 2, 3, 4, 5])('codec %i refuses rubbish', (codec) => {
    expect(() => decompress(codec, Buffer.from('not compressed in any way'))).toThrow(/corrupt|unknown/);
  });
});
