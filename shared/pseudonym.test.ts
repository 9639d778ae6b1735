import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Pseudonyms } from './pseudonym.ts';

const [ours, theirs] = [new Pseudonyms('ours'), new Pseudonyms('theirs')];
const subjects = fc.oneof(
  fc.stringMatching(/^\+?\d{1,20}$/),
  fc.string({ unit: 'grapheme', minLength: 1, maxLength: 100 }),
);

it('resolves to its subject under its own secret, and under no other', () => {
  const property = fc.property(subjects, (subject) => {
    const pseudonym = ours.of(subject);
    expect(pseudonym).toMatch(/^([0-9a-f]{32}|[0-9a-f]{128,})$/);
    expect(ours.resolve(pseudonym)).toBe(subject);
    expect(theirs.of(subject)).not.toBe(pseudonym);
    expect(theirs.resolve(pseudonym)).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

it('resolves no other text', () => {
  const texts = fc.oneof(
    fc.string(),
    fc.uint8Array({ maxLength: 80 }).map((bytes) => Buffer.from(bytes).toString('hex')),
  );
  fc.assert(
    fc.property(texts, (text) => ours.resolve(text) === undefined),
    { seed: 1, numRuns: 2000 },
  );
});

it('stays the same, as subscribers keep it', () => {
  expect(
    ['13800000001', 'ann', '0cc175b9c0f1b6a831c399e269772661'].map((subject) => ours.of(subject)),
  ).toMatchInlineSnapshot(`
    [
      "8e8f231637bb1f1229af2d0b74001bb6",
      "adb25c9cad079d381784c31bda7ab6bf",
      "038ccdb70c55088417faf9f85565538c4a4d9bdbd5cd395c60793625fe756ec0324a37949a27bfab38671d7d8fc3473c667e82266da2fced9f749796b16e2347",
    ]
  `);
});
