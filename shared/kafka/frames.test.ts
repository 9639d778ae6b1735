import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FrameReader } from './frames.ts';

test('frames come out whole, however their bytes arrive', () => {
  const sizes = fc.array(fc.oneof(fc.nat(9), fc.nat(40_000)), { maxLength: 8 });
  const steps = fc.array(fc.oneof(fc.integer({ min: 1, max: 7 }), fc.integer({ min: 1, max: 50_000 })), {
    minLength: 1,
  });
  const property = fc.property(sizes, steps, (sizes, steps) => {
    const frames = sizes.map((size, index) => Buffer.alloc(4 + size, `frame ${index}`));
    for (const frame of frames) frame.writeUInt32BE(frame.length - 4);
    const [stream, found] = [Buffer.concat(frames), []];
    const reader = new FrameReader((frame) => found.push(frame));
    for (let at = 0, turn = 0; at < stream.length; turn++) {
      const copied = stream.copy(reader.room(), 0, at, at + steps[turn % steps.length]);
      at += copied;
      reader.advance(copied);
    }
    expect(found.map(String)).toEqual(frames.map(String));
  });
  fc.assert(property, { seed: 1 });
});

test('what is not Kafka is refused before room is made for it', () => {
  const reader = new FrameReader(() => {});
  expect(() => reader.advance(reader.room().write('HTTP/1.1 400'))).toThrow('not in the Kafka protocol');
});
