import { expect, it } from 'vitest';
import { EXAMPLES, filesOf, outlined } from './support/examples.ts';
import { replayed } from './support/replay-files.ts';

it.each(Object.keys(EXAMPLES))('replays the example "%s"', async (example) => {
  const { plan, events, cells, tags } = filesOf(example);
  const matches = await replayed(plan, { events: [events], cells, tags, tagKey: tags && 'msisdn' });
  expect(outlined(matches)).toEqual(EXAMPLES[example]);
  if (example === 'lake') expect(matches.map(({ data }) => data.tags)).toEqual([{ age: 29 }, {}]);
});
