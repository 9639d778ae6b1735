import { execa } from 'execa';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runWeir } from '../../support/catalogue-cases.ts';
import { eventually } from '../../support/eventually.ts';
import { answered, ok } from '../../support/live.ts';
import { admin, db, iso, MINUTE, openFeed, stack, T0, weir } from './setup.ts';

async function answerers() {
  const { stdout } = await execa(
    'pgrep',
    ['-P', String(stack.info().pids.archiver[0]), '-f', 'answerer-main'],
    { reject: false },
  );
  return stdout.split('\n').filter(Boolean).map(Number);
}

/** Asks a question that lasts as long as the test likes: its process is frozen while it starts. */
async function askEndless(api, path, body, others = []) {
  const unknown = async () => (await answerers()).filter((pid) => !others.some((each) => each.pid === pid));
  await eventually(async () => {
    expect((await ok(admin.get('/v1/inquiries?open=true'))).items).toHaveLength(others.length);
    const idle = await unknown();
    for (const pid of idle) process.kill(pid, 'SIGKILL');
    expect(idle).toEqual([]);
  });
  const asking = ok(api.post(path, body));
  const pid = await eventually(async () => {
    const found = await unknown();
    expect(found).toHaveLength(1);
    return found[0];
  });
  process.kill(pid, 'SIGSTOP');
  return { id: (await asking).id, pid };
}

const untilEnded = ({ pid }) => eventually(async () => expect(await answerers()).not.toContain(pid));
const untilSucceeded = (path) =>
  eventually(async () => {
    const { status, result } = await ok(admin.get(path));
    expect(status).toBe('succeeded');
    return result;
  });

describe('turns', () => {
  const draft = { subscription: { scenario: 'turns' } };
  let modest;
  let matches;

  beforeAll(async () => {
    const send = await openFeed('turns');
    modest = await weir.subscriber('modest');
    await ok(modest.put('/v1/fences/f', { cells: ['in'] }));
    matches = await modest.matches(await modest.subscribe({ id: 'all', scenario: 'turns' }));
    await send([
      ['kept', 1],
      ['forgotten', 2],
    ]);
    await eventually(() => expect(matches).toHaveLength(2));
  });

  // A frozen question must not outlive a test that has failed.
  afterEach(async () => {
    for (const { id } of (await ok(admin.get('/v1/inquiries?open=true'))).items)
      await admin.delete(`/v1/inquiries/${id}`);
  });

  test("five long backtests keep no other subscriber waiting, and their owner's suspension cancels them", async () => {
    const greedy = await weir.subscriber('greedy');
    const running = await askEndless(greedy, '/v1/backtests', draft);
    const queued = [];
    while (queued.length < 4) queued.push(await ok(greedy.post('/v1/backtests', draft)));
    expect((await greedy.post('/v1/backtests', draft)).body.detail).toContain('5 of your questions');

    expect(await answered(modest, modest.post('/v1/backtests', draft))).toMatchObject({ matches: 2 });
    expect((await ok(modest.get('/v1/subscriptions/all/explain?subject=kept'))).decision.step).toBe(
      'delivered',
    );
    expect(await ok(modest.get('/v1/fences/f/occupancy?scenario=turns-dwell'))).toMatchObject({
      subjects: 2,
    });
    expect((await ok(greedy.get('/v1/reports/matches'))).items).toEqual([]);
    const statuses = async (api, query = '') =>
      (await ok(api.get(`/v1/inquiries?open=true${query}`))).items.map(({ status }) => status);
    expect(await statuses(admin, '&subscriber=greedy')).toEqual([...Array(4).fill('queued'), 'running']);
    expect(await statuses(modest, '&subscriber=greedy')).toEqual([]);

    expect((await modest.delete(`/v1/inquiries/${running.id}`)).status).toBe(404);
    await ok(greedy.delete(`/v1/backtests/${queued[0].id}`));
    await ok(admin.delete(`/v1/backtests/${queued[1].id}`));
    expect(await ok(greedy.get(`/v1/backtests/${queued[1].id}`))).toMatchObject({
      status: 'failed',
      cancelled: true,
      error: 'cancelled by an admin',
    });
    expect(await statuses(greedy)).toHaveLength(3);
    await ok(admin.patch('/v1/subscribers/greedy', { suspended: true }));
    expect(await statuses(admin)).toEqual([]);
    await untilEnded(running);
    const audited = await db.query(
      "SELECT after ->> 'cause' AS cause FROM audit WHERE action = 'cancel' AND subscriber = 'greedy' ORDER BY number",
    );
    expect(audited.map(({ cause }) => cause)).toEqual([
      'by its subscriber',
      'by an admin',
      ...Array(3).fill('because its subscriber was suspended'),
    ]);
  });

  test('with every place taken, a newcomer gets a turn, and an admin stops the one that is never put back', async () => {
    const slow = await weir.subscriber('slow');
    const oldest = await askEndless(admin, '/v1/reconciliations', { subscriber: 'modest' });
    const younger = await askEndless(slow, '/v1/backtests', draft, [oldest]);
    const { id } = await answered(modest, modest.post('/v1/backtests', draft));
    expect((await modest.delete(`/v1/backtests/${id}`)).body.detail).toBe('it has already succeeded');
    await untilSucceeded(`/v1/inquiries/${younger.id}`);
    expect(await answerers()).toContain(oldest.pid);
    await ok(admin.delete(`/v1/reconciliations/${oldest.id}`));
    await untilEnded(oldest);
  });

  test('the command lists and cancels questions, and one whose asker hangs up ends', async () => {
    const hasty = await weir.subscriber('hasty');
    await hasty.subscribe({ id: 'all', scenario: 'turns' });
    const command = (...args) => runWeir(['inquiries', ...args, '--dir', stack.directory]);
    const backtest = await askEndless(hasty, '/v1/backtests', draft);
    expect((await command('list')).stdout).toMatch(
      new RegExp(`^${backtest.id} .* running +backtest +hasty\n$`),
    );
    expect(await command('cancel', 'nonsense', backtest.id)).toMatchObject({
      code: 1,
      stdout: `Cancelled ${backtest.id}.\n`,
      stderr: expect.stringContaining('Cannot cancel nonsense'),
    });
    await untilEnded(backtest);

    // With the archiver frozen, nothing but the asker can end these.
    const [archiver] = stack.info().pids.archiver;
    process.kill(archiver, 'SIGSTOP');
    onTestFinished(() => void process.kill(archiver, 'SIGCONT'));
    const untilOpen = (count) =>
      eventually(async () => {
        const { items } = await ok(hasty.get('/v1/inquiries?open=true'));
        expect(items).toHaveLength(count);
        return items;
      });
    const path = '/v1/subscriptions/all/explain?subject=kept';
    const hangUp = new AbortController();
    const headers = { authorization: `Bearer ${hasty.token}` };
    const abandoned = fetch(stack.info().gatewayUrl + path, { headers, signal: hangUp.signal });
    await untilOpen(1);
    hangUp.abort();
    await expect(abandoned).rejects.toThrow();
    await untilOpen(0);

    const waiting = hasty.get(path);
    await ok(admin.delete(`/v1/inquiries/${(await untilOpen(1))[0].id}`));
    expect(await waiting).toMatchObject({
      status: 409,
      body: { detail: 'the question was cancelled by an admin' },
    });
  });

  test('an erasure waits for no question, and none brings its subject back', async () => {
    const auditor = await weir.subscriber('auditor');
    const interval = { subscriber: 'modest', subscription: 'all', from: iso(T0), to: iso(T0 + 60 * MINUTE) };
    const backtest = await askEndless(auditor, '/v1/backtests', draft);
    const redelivery = await askEndless(admin, '/v1/redeliveries', interval, [backtest]);
    const queued = await ok(admin.post('/v1/reconciliations', { subscriber: 'modest' }));
    await weir.untilSucceeded(await ok(admin.post('/v1/erasures', { subjects: ['forgotten'] })));
    expect(await untilSucceeded(`/v1/redeliveries/${redelivery.id}`)).toEqual({ delivered: 1, withheld: 0 });
    await eventually(() => expect(matches.slice(2).map(({ subject }) => subject)).toEqual(['kept']));
    expect(await untilSucceeded(`/v1/reconciliations/${queued.id}`)).toMatchObject({
      agreed: 1,
      agreement: 1,
    });

    expect((await ok(admin.get(`/v1/inquiries/${backtest.id}`))).status).toBe('running');
    await ok(admin.delete('/v1/subscribers/auditor'));
    await untilEnded(backtest);
  });
});
