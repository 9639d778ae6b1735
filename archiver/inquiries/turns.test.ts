import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextTurn } from './turns.ts';

const TICK_MS = 250;

/** Plays one archiver, where work that is put back is lost. Returns how long each question was kept waiting. */
function delaysMsOf(questions, placeCount) {
  const all = questions.map(([owner, askedAtMs, needsMs, pace = 'long']) => ({
    ...{ owner, askedAtMs, needsMs, pace },
    ...{ sinceMs: askedAtMs, longestTurnMs: 0, ranMs: undefined, delayMs: undefined },
  }));
  const isSameLine = (a, b) => a.owner === b.owner && a.pace === b.pace;
  const running = () => all.filter(({ ranMs }) => ranMs !== undefined);
  for (let nowMs = 0; all.some(({ delayMs }) => delayMs === undefined); nowMs += TICK_MS) {
    const endTurn = (question) => {
      for (const each of all.filter((other) => isSameLine(other, question) && other.askedAtMs <= nowMs))
        Object.assign(each, { sinceMs: nowMs, longestTurnMs: Math.max(each.longestTurnMs, question.ranMs) });
      question.ranMs = undefined;
    };
    for (const question of running()) {
      question.ranMs += TICK_MS;
      if (question.ranMs < question.needsMs) continue;
      question.delayMs = nowMs - question.askedAtMs - question.needsMs;
      endTurn(question);
    }
    const waiting = all
      .filter(
        ({ askedAtMs, ranMs, delayMs }) => askedAtMs <= nowMs && ranMs === undefined && delayMs === undefined,
      )
      .filter((question, index, queued) => queued.findIndex((each) => isSameLine(each, question)) === index)
      .map((question) => ({
        ...question,
        question,
        waitedMs: nowMs - question.sinceMs,
        runningCount: running().filter((each) => isSameLine(each, question)).length,
      }));
    const turn = nextTurn(waiting, running(), placeCount);
    if (turn?.putBack) endTurn(turn.putBack);
    if (turn) turn.start.question.ranMs = 0;
    if (running().length > placeCount) throw new Error('more run than there are places');
  }
  return all.map(({ delayMs }) => delayMs);
}

const fiveLong = (owner, askedAtMs = 0) => Array(5).fill([owner, askedAtMs, 60_000]);

test.each([2, 3, 8])("with %i places, one owner's long questions keep no other waiting", (placeCount) => {
  for (const pace of ['long', 'prompt'])
    expect(delaysMsOf([...fiveLong('eager'), ['modest', 10_000, 2000, pace]], placeCount).at(-1)).toBe(0);
});

test.each([2, 3])('with %i places, a short question gets past long ones in every place', (placeCount) => {
  const busy = [['weir', 0, 600_000], ...fiveLong('eager', 1000)];
  if (placeCount > 2) busy.push(['eager', 1000, 30_000, 'prompt']);
  for (const askedAtMs of [2000, 20_000, 100_000])
    expect(delaysMsOf([...busy, ['modest', askedAtMs, 2000]], placeCount).at(-1)).toBeLessThan(2000);
});

test('a question that was put back does not take its place back from a short one', () => {
  const questions = [
    ['weir', 0, 600_000],
    ['eager', 1000, 60_000],
    ['modest', 2000, 10_000],
  ];
  expect(delaysMsOf(questions, 3).at(-1)).toBeLessThan(2000);
});

test('prompt questions wait a moment for each other, and undo no work', () => {
  const prompts = ['a', 'b', 'c', 'd', 'e', 'f'].map((owner) => [owner, 0, 3000, 'prompt']);
  expect(Math.max(...delaysMsOf(prompts, 3))).toBeLessThan(4000);
  const longs = [
    ['weir', 0, 60_000],
    ['eager', 0, 50_000],
  ];
  const pair = ['a', 'b'].map((owner) => [owner, 20_000, 1000, 'prompt']);
  expect(Math.max(...delaysMsOf([...longs, ...pair], 3))).toBeLessThan(2000);
});

test('an owner that asked later is not served after all of an earlier one', () => {
  const delaysMs = delaysMsOf([...fiveLong('a'), ...fiveLong('b'), ['c', 5000, 60_000]], 3);
  expect(delaysMs.at(-1)).toBeLessThan(Math.min(delaysMs[3], delaysMs[8]));
});

test('long questions end while short ones never stop coming', () => {
  const stream = Array.from({ length: 100 }, (_, index) => [`short-${index}`, 5000 * index, 1000]);
  const [first, second] = delaysMsOf([['a', 0, 60_000], ['b', 250, 60_000], ...stream], 3);
  expect(first).toBe(0);
  expect(second).toBeLessThan(70_000);
});

test('a rush of equal questions loses no work', () => {
  const rush = Array.from({ length: 20 }, (_, index) => [`owner-${index}`, 0, 3000]);
  expect(Math.max(...delaysMsOf(rush, 3))).toBeLessThanOrEqual(28_000);
});

test('with an archiver at work on one of its questions, an owner takes only a free place', () => {
  const waiting = [{ owner: 'a', pace: 'long', waitedMs: 9000, longestTurnMs: 0, runningCount: 1 }];
  const running = ['b', 'c'].map((owner) => ({ owner, pace: 'long', ranMs: 9000 }));
  expect(nextTurn(waiting, running, 3)).toBeUndefined();
  expect(nextTurn(waiting, running.slice(1), 3)).toEqual({ start: waiting[0] });
});

test('nobody waits longer than if the questions had run one by one', () => {
  const seconds = (max) => fc.integer({ min: 1, max }).map((count) => 1000 * count);
  const question = fc.tuple(fc.constantFrom(...'abcde'), seconds(30), seconds(40));
  fc.assert(
    fc.property(
      fc.array(question, { minLength: 1, maxLength: 12 }),
      fc.constantFrom(2, 3, 5),
      (questions, places) => {
        const totalMs = questions.reduce((sum, [, , needsMs]) => sum + needsMs, 0);
        expect(Math.max(...delaysMsOf(questions, places))).toBeLessThan(totalMs);
      },
    ),
    { seed: 17, numRuns: 25 },
  );
});
