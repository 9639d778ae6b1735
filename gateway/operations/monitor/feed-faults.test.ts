import { describe, expect, test } from 'vitest';
import { addLate, noSigns } from '../../../shared/status/feed-signs.ts';
import { findFeedFaults } from './feed-faults.ts';
import { advancePresence } from './field-presence.ts';

const USE = { needsPositions: true, pathsRead: ['rat'] };

async function messagesOf(signs, { presence = [], use = USE, windowStartMs = 0 } = {}) {
  const samples = [{ id: 'feed', latenessMs: 5000, signs: { ...noSigns(), ...signs } }];
  const faults = await findFeedFaults({ samples, windowStartMs, presence, use: async () => use });
  return faults.map(({ message }) => message);
}

const letter = (reason) => ({ reason, record: 'offset 7 of feed[0]' });

test.each([
  ['a few dead letters in a busy feed', { events: 100_000, deadLetters: 500, deadLetter: letter('bad') }],
  ['a few unknown cells', { applied: 1000, unknownCells: 50, unknownCell: 'x' }],
  ['a few late events', { applied: 1000, late: [{ step: 40, count: 20, maxBehindMs: 1000 }] }],
  ['three busy subjects', { judged: 9000, frequent: [['0', 3000]], distinctSubjects: 3 }],
  ['one subject among three', { judged: 100, frequent: [['0', 80]], distinctSubjects: 3 }],
])('%s is no fault', async (_, signs) => expect(await messagesOf(signs)).toEqual([]));

test('a sparse feed of nothing but dead letters is one', async () => {
  expect(await messagesOf({ deadLetters: 3, deadLetter: letter('bad') })).toEqual([
    '100% of the records of "feed" cannot be read, and are dead letters. For example, offset 7 of feed[0]: bad',
  ]);
});

test.each([
  [95, 4],
  [100, 1],
])(
  'a stand-in on %i in 100 events is one, though it leaves few other subjects',
  async (share, distinctSubjects) => {
    expect(await messagesOf({ judged: 1000, frequent: [['0', 10 * share]], distinctSubjects })).toEqual([
      expect.stringContaining(`About ${share}% of the events of "feed" have one subject, "0"`),
    ]);
  },
);

test('unknown cells are no fault while there is neither a table nor a fence in use', async () => {
  const signs = { applied: 100, unknownCells: 100, unknownCell: 'x' };
  expect(await messagesOf(signs, { use: { ...USE, needsPositions: false } })).toEqual([]);
});

test('one event from days ago does not hide the lateness that the rest need', async () => {
  const late = [];
  for (let index = 1; index <= 300; index++) addLate(late, index * 100);
  addLate(late, 86_400_000);
  expect(await messagesOf({ applied: 1000, late })).toEqual([
    expect.stringMatching(/^30% .* is 5, and 86405 would have sufficed, and 35 for 99 in 100 of them$/),
  ]);
});

test("an id that may be someone's is not shown whole", async () => {
  const signs = { judged: 100, frequent: [['13871264905', 50]], distinctSubjects: 20 };
  const messages = await messagesOf({
    ...signs,
    deadLetters: 10,
    deadLetter: letter('at "+86 138 7126 4905"'),
  });
  expect(messages).toEqual([expect.stringMatching(/"…4905"$/), expect.stringContaining('ends in "4905"')]);
});

describe('a field', () => {
  /** Each look is [events sampled, those with the field], a second apart. The window is the last three. */
  function messagesAfter(looks, field = 'rat') {
    const presence = looks.reduce(
      (before, [sampled, count], index) =>
        advancePresence(
          before,
          { fields: { [field]: 'string' } },
          { ...noSigns(), sampled, fieldCounts: [[field, count]] },
          1000 * index,
        ),
      [],
    );
    return messagesOf({}, { presence, windowStartMs: 1000 * (looks.length - 3) });
  }
  const times = (count, look) => Array(count).fill(look);
  const gone = [expect.stringContaining('have stopped having the field "rat", which 100% of them had')];

  test('is gone for as long as it stays away, through stragglers and a silent feed', async () => {
    expect(await messagesAfter([[100, 100], ...times(2, [100, 0])])).toEqual([]);
    expect(await messagesAfter([[100, 100], ...times(3, [100, 0])])).toEqual(gone);
    expect(await messagesAfter([[100, 100], ...times(500, [100, 1]), ...times(10, [0, 0])])).toEqual(gone);
    expect(await messagesAfter([[100, 100], ...times(500, [100, 0]), [100, 100]])).toEqual([]);
  });

  test('that is rare is not gone between its appearances', async () => {
    expect(await messagesAfter([...times(9, [100, 0]), [100, 1], ...times(50, [100, 0])])).toEqual([]);
  });

  test('that was never seen is a fault only if a rule reads it', async () => {
    expect(await messagesAfter(times(4, [100, 0]))).toEqual([
      expect.stringContaining('No event of "feed" has had the field "rat"'),
    ]);
    expect(await messagesAfter(times(4, [100, 0]), 'note')).toEqual([]);
  });
});
