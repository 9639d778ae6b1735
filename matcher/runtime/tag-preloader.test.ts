import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Condition } from '../../shared/runtime/condition.ts';
import { Turns } from '../../shared/runtime/turns.ts';
import { TagPreloader } from './tag-preloader.ts';

test("a tag's first use counts as under way while a staged version is still loading", async () => {
  const setsOf = (...sets) => ({ allAt: () => new Map(sets.map((set) => [set, set])) });
  const tagsRead = new Set();
  const book = {
    latestNumber: 1,
    tagsRead: () => new Set(tagsRead),
    entities: { 'tag-set': setsOf('current'), 'next-tag-set': setsOf('staged') },
  };
  const feed = { book, changed: new Condition() };
  let finishStaged;
  const staging = new Promise((resolve) => {
    finishStaged = resolve;
  });
  const loader = { dropUnneeded() {}, preload: async (set) => set === 'staged' && staging };
  const preloader = new TagPreloader({ feed, preloadTurns: new Turns() }, loader, pino({ level: 'silent' }));
  const stopping = new AbortController();
  const running = preloader.run(stopping.signal, () => {});
  onTestFinished(() => {
    stopping.abort();
    return running;
  });
  await vi.waitFor(() =>
    expect(preloader.report()).toMatchObject({ loadedConfigNumber: 1, isLoadingTags: false }),
  );

  tagsRead.add('age');
  book.latestNumber = 2;
  feed.changed.notify();
  expect(preloader.report()).toMatchObject({ loadedConfigNumber: 1, isLoadingTags: true });
  finishStaged();
  await vi.waitFor(() =>
    expect(preloader.report()).toMatchObject({ loadedConfigNumber: 2, isLoadingTags: false }),
  );
});
