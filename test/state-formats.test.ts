/** Golden checkpoints of subjects' state, one of each version. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { firstHalf, secondHalf, startStory } from './support/state-story.ts';

const goldenFile = (version) => join(import.meta.dirname, `golden/matcher/state-v${version}.json`);
const blockKeys = ({ stored }) => [...stored.keys()].filter((key) => key.includes('/block/'));

function fromGolden(version) {
  const story = startStory();
  for (const [key, value] of Object.entries(JSON.parse(readFileSync(goldenFile(version), 'utf8'))))
    story.stored.set(key, Buffer.from(value, 'base64'));
  story.restore();
  return story;
}

function unbrokenMatches() {
  const story = startStory();
  firstHalf(story);
  return secondHalf(story);
}

// `vitest run state-formats --update` writes this sample again, which is right only until its version is released.
test("writes the bytes of this version's sample, with a delta", async () => {
  const story = startStory();
  firstHalf(story);
  expect(blockKeys(story)).toEqual(['source/2/block/0', 'source/2/block/0/1']);
  const sample = Object.fromEntries([...story.stored].map(([key, value]) => [key, value.toString('base64')]));
  await expect(`${JSON.stringify(sample, null, 1)}\n`).toMatchFileSnapshot(goldenFile(2));
});

describe.each([1, 2])('a checkpoint of version %i', (version) => {
  test('goes on as if the shard had never stopped', () => {
    const matches = secondHalf(fromGolden(version));
    expect(matches).toEqual(unbrokenMatches());
    expect(new Set(matches.map(({ scenario }) => scenario)).size).toBe(7);
    expect(
      matches.find(({ subject, scenario }) => subject === 'bob' && scenario === 'change').data.previous,
    ).toEqual({ rat: '4G' });
  });

  test('and so does the next one, which leaves nothing of an earlier version', () => {
    const story = fromGolden(version);
    story.checkpoint();
    expect(blockKeys(story)).not.toContain('source/2/block/1');
    story.restore();
    expect(secondHalf(story)).toEqual(unbrokenMatches());
  });
});

test('a part of a later version is refused', () => {
  const story = fromGolden(2);
  const block = story.stored.get('source/2/block/0');
  block[block.indexOf('position') + 'position'.length] = 9;
  expect(() => story.restore()).toThrow(/state position has format version 9.*upgrade Weir/);
});
