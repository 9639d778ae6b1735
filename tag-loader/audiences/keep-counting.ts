import { randomUUID } from 'node:crypto';
import { memberFile } from '../../shared/audiences/member-file.ts';
import { keepRunning, sleep } from '../../shared/runtime/retry.ts';
import { runTogether } from '../../shared/runtime/task.ts';
import { withScratch } from '../../shared/storage/scratch.ts';
import { AudienceCounter, type CounterContext } from './counter.ts';

const IDLE_MS = 250;
const LEASE_SECONDS = 15;
const RENEW_MS = 2000;
const KEEP_EXPORT_SECONDS = 3600;

/** Only saves work: two loaders that count at once write the same answers. */
async function holdsLease({ db }: CounterContext, holder: string): Promise<boolean> {
  const held = await db.query(
    `UPDATE audience_lease SET holder = $1, until = now() + make_interval(secs => $2)
     WHERE holder = $1 OR until < now() RETURNING holder`,
    [holder, LEASE_SECONDS],
  );
  return held.length > 0;
}

async function removeOldExports({ db, store }: CounterContext): Promise<void> {
  const expired = await db.query<{ basis: string }>(
    `UPDATE audience_exports SET state = 'expired'
     WHERE state = 'expired' OR asked_at < now() - make_interval(secs => $1) RETURNING basis`,
    [KEEP_EXPORT_SECONDS],
  );
  for (const { basis } of expired) {
    await store.remove(memberFile(basis));
    await db.query('DELETE FROM audience_exports WHERE basis = $1', [basis]);
  }
}

async function countUntilStopped(context: CounterContext): Promise<void> {
  const { signal } = context;
  const counter = new AudienceCounter(context);
  signal.addEventListener('abort', () => counter.interrupt());
  try {
    while (!signal.aborted) if (!(await counter.step())) await sleep(IDLE_MS, signal);
  } finally {
    await counter.close();
  }
}

/** Keeps audiences' sizes current, and lists their members on request, on one loader at a time. */
export async function keepCountingAudiences(context: CounterContext): Promise<void> {
  const { db, signal, log } = context;
  const holder = randomUUID();
  await keepRunning({ what: 'count audiences', signal, log }, async () => {
    for (; !signal.aborted; await sleep(RENEW_MS, signal)) {
      if (!(await holdsLease(context, holder))) continue;
      await runTogether(signal, [
        (stop) =>
          withScratch(context.scratchFolder, (scratchFolder) =>
            countUntilStopped({ ...context, scratchFolder, signal: stop }),
          ),
        async (stop) => {
          for (; !stop.aborted && (await holdsLease(context, holder)); await sleep(RENEW_MS, stop)) {
            await removeOldExports(context);
          }
        },
      ]);
    }
  });
  await db.query("UPDATE audience_lease SET until = '-infinity' WHERE holder = $1", [holder]).catch(() => {});
}
