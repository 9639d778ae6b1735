import { tmpdir } from 'node:os';
import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { TOO_LARGE } from './answer.ts';
import * as answerers from './answerer.ts';
import { Places } from './places.ts';
import * as queue from './queue.ts';

/** Runs an archiver of 2048 MB whose processes take `needsMb` and never answer. Resolves with the first `count` endings. */
async function endingsOf(needsMb, ownMb, count, ownerOf = (id) => id) {
  const rows = Object.keys(needsMb).map((id) => ({
    id,
    owner: ownerOf(id),
    kind: 'backtest',
    attempt: 0,
    put_back_count: 0,
  }));
  const [queued, endings, stopping] = [new Set(rows), [], new AbortController()];
  const end = (text) => endings.push(text) === count && stopping.abort();
  vi.spyOn(process.memoryUsage, 'rss').mockReturnValue(ownMb * 2 ** 20);
  vi.spyOn(queue, 'beat').mockResolvedValue(true);
  vi.spyOn(queue, 'selectWaiting').mockImplementation(async () =>
    [...queued].map((row) => ({ ...row, pace: 'long', waitedMs: 0, longestTurnMs: 0, runningCount: 0 })),
  );
  vi.spyOn(queue, 'claimInquiry').mockImplementation(async (_db, _column, id) => {
    const row = rows.find((each) => each.id === id);
    queued.delete(row);
    row.attempt++;
    return row;
  });
  vi.spyOn(queue, 'putBack').mockImplementation(async (_db, row, isBlameless) => {
    row.put_back_count += Number(isBlameless);
    queued.add(row);
    end(`${row.id} put back ${isBlameless ? 'blameless' : 'to blame'}`);
  });
  vi.spyOn(queue, 'finish').mockImplementation(async (_db, { id }, { error }) => void end(`${id}: ${error}`));
  vi.spyOn(answerers, 'Answerer').mockImplementation(
    class {
      isAlive = true;
      residentMb = 0;
      onKill = () => {};
      answer = ({ claim }) => {
        this.residentMb = needsMb[claim.id];
        return new Promise((resolve) => {
          this.onKill = resolve;
        });
      };
      measure = async () => this.residentMb;
      kill = async () => Object.assign(this, { isAlive: false, residentMb: 0 }).onKill();
    },
  );
  const places = new Places({
    settings: { WEIR_ARCHIVE_MEMORY_MB: 2048 },
    scratchFolder: tmpdir(),
    signal: stopping.signal,
    log: pino({ level: 'silent' }),
  });
  await Promise.all([places.serve(), places.watchMemory()]);
  await places.close();
  return endings;
}

test('a question that would pass the setting fails at its third try, and the one beside it is left alone', async () => {
  expect(await endingsOf({ modest: 400, huge: 1400 }, 300, 3)).toEqual([
    'huge put back to blame',
    'huge put back to blame',
    `huge: ${TOO_LARGE}`,
    // By the archiver's stop.
    'modest put back blameless',
  ]);
});

test('a question within its share makes way for archiving, and is not blamed', async () => {
  expect(await endingsOf({ modest: 400 }, 1700, 1)).toEqual(['modest put back blameless']);
});

test('one process is started ahead for a newcomer while an owner has a queue', async () => {
  const needsMb = { first: 200, second: 200 };
  const ended = endingsOf(needsMb, 300, 1, () => 'greedy');
  await vi.waitFor(() => expect(answerers.Answerer).toHaveBeenCalledTimes(2), 60_000);
  const [busy, spare] = vi.mocked(answerers.Answerer).mock.instances;
  expect([busy.residentMb, spare.residentMb]).toEqual([200, 0]);
  busy.residentMb = 2000;
  await ended;
  expect(spare.isAlive).toBe(false);
});
