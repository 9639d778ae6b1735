import { expect, test } from 'vitest';
import { Batch, RecordPacker } from '../matcher/intake/record-packer.ts';
import { Erasures } from '../shared/privacy/erasures.ts';
import { seal, setSealingKeys } from '../shared/sealing/seal.ts';
import { DeadLetterSieve, encodeDeadLetter } from '../shared/sources/dead-letter.ts';
import { sourceWith } from './support/decoding.ts';

const LANE = { topic: 't', partition: 0, epoch: 0 };
const at = (time) => Date.parse(`2024-10-27T${time}Z`);

/** Reads a record under a wrong `subject`, sends it again so, and then under the right one. Gives its events' times. */
function resend({ ts, timestampMs, newestMs }, erasures) {
  const timesMs = [];
  let letter;
  const dispatcher = {
    packer: { add: ({ timeMs }) => timesMs.push(timeMs), endRecord() {} },
    addDeadLetter(made) {
      const { key, value, headers } = encodeDeadLetter(made);
      letter = new DeadLetterSieve(1).take({ key: () => key, value: () => value, headers: () => headers });
    },
  };
  const batchOf = (subject, lane) => {
    const body = sourceWith({ subject, timeFormat: 'iso', timeZone: 'Europe/Madrid' });
    return new Batch(
      new RecordPacker({}, { id: 's', config: { serial: 1, body } }, dispatcher, erasures),
      lane,
    );
  };
  const bytes = Buffer.from(JSON.stringify({ user: 'ann', ts: `2024-10-27 ${ts}` }));
  batchOf('wrong', { ...LANE, newestMs }).addRecord({
    offset: 0,
    timestampMs,
    bytes,
    valueStart: 0,
    valueEnd: bytes.length,
  });
  for (const subject of ['wrong', 'user']) batchOf(subject, LANE).add(0, letter.value, letter);
  return timesMs;
}

// Madrid's clocks showed 02:00 to 03:00 from 00:00 UTC, and again from 01:00 UTC.
test.each([
  [{ timestampMs: at('00:20') }, '00:20'],
  [{ timestampMs: at('01:20') }, '01:20'],
  [{ timestampMs: at('09:00'), newestMs: at('00:19') }, '00:20'],
  [{ timestampMs: at('09:00'), newestMs: at('01:19') }, '01:20'],
])('a letter in the repeated hour is read as its record would have been: %j', (record, time) => {
  expect(resend({ ts: '02:20', ...record })).toEqual([at(time)]);
});

test.each([
  ['before', at('09:00'), []],
  ['after', at('11:00'), [at('08:00')]],
  ['at an unknown time', -1, []],
])('an erasure covers a letter by when its record was written: %s', (_, timestampMs, timesMs) => {
  setSealingKeys({ WEIR_SEALING_KEY: 'a key' });
  const erasures = new Erasures();
  const value = { type: 'erased', atMs: at('10:00'), subjects: seal('["ann"]') };
  erasures.apply({ number: 1, kind: 'safeguard', key: 'erased/job', value });
  expect(resend({ ts: '09:00', timestampMs }, erasures)).toEqual(timesMs);
});
