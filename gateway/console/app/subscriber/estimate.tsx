/** What a draft would have done, and how many people its conditions on tags let through. */
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { type Answer, type Body, call, poll } from '../api/client.ts';
import type { Action } from '../api/hooks.ts';
import { Chart } from '../ui/chart.tsx';
import { percent, sentence, smallCount, Time } from '../ui/format.tsx';
import { Card, Note, Values } from '../ui/page.tsx';
import { sizeOf } from './audiences.tsx';

export type Draft = Omit<Body<'POST /v1/subscriptions'>, 'id'>;

interface Estimate {
  draft: Draft;
  backtest: Answer<'GET /v1/backtests/{id}'>;
  people: string | undefined;
}

/** Only a stored audience is counted, so one is stored for as long as that takes. */
async function countPeople(filter: object): Promise<string> {
  const params = { id: `console-estimate-${Date.now()}` };
  await call('PUT /v1/audiences/{id}', { params, body: { filter: { ...filter } } });
  const deadlineMs = Date.now() + 30_000;
  return poll(
    () => call('GET /v1/audiences/{id}', { params }),
    ({ status }) => status !== 'counting' || Date.now() > deadlineMs,
  )
    .then(sizeOf)
    .finally(() => call('DELETE /v1/audiences/{id}', { params }));
}

export function useEstimate(draft: Draft): Action<Estimate> {
  return useMutation({
    async mutationFn() {
      const { id } = await call('POST /v1/backtests', { body: { subscription: draft, hours: 24 } });
      const tags = (draft.filter as { tags?: object } | undefined)?.tags;
      const [backtest, people] = await Promise.all([
        poll(
          () => call('GET /v1/backtests/{id}', { params: { id } }),
          ({ status }) => status === 'succeeded' || status === 'failed',
        ),
        // With no room for one more audience, the backtest is still worth showing.
        tags && countPeople(tags).catch(() => '–'),
      ]);
      return { draft, backtest, people };
    },
  });
}

export function EstimateCard({ estimate, draft }: { estimate: Action<Estimate>; draft: Draft }): ReactNode {
  const { data, isPending } = estimate;
  const [result, error] = [data?.backtest.result, estimate.error?.message ?? data?.backtest.error];
  return (
    <Card
      title="Before you subscribe"
      actions={
        <button type="button" aria-busy={isPending} onClick={() => isPending || estimate.mutate()}>
          {isPending ? 'Running…' : 'Backtest'}
        </button>
      }
    >
      {!result && !error && (
        <p className="muted">Run the draft over the last 24 hours. Nothing is delivered.</p>
      )}
      {error && <Note tone="bad">{sentence(error)}</Note>}
      {result && (
        <>
          {JSON.stringify(data?.draft) !== JSON.stringify(draft) && (
            <Note tone="warn">The draft has changed since this run.</Note>
          )}
          {result.archivedFrom && (
            <Note tone="warn">
              The archive lacks events from before <Time of={result.archivedFrom} />.
              {result.uncertain !== undefined &&
                result.uncertain !== 0 &&
                ` Of these matches, ${smallCount(result.uncertain)} come at a first reading, and may not have been news.`}
            </Note>
          )}
          <Values
            as="stats"
            of={{
              Matches: smallCount(result.matches),
              'People matched': smallCount(result.subjects),
              ...(result.matchesPerDay !== null && {
                'A day, at this pace': smallCount(result.matchesPerDay),
              }),
              ...(result.quotaShare !== null && { 'Of your daily quota': percent(result.quotaShare) }),
              ...(data?.people && { 'Have these tags': data.people }),
            }}
          />
          {result.hours.length > 2 && (
            <Chart
              label="Matches by hour"
              isHourly
              points={result.hours}
              timeOf={({ hour }) => hour}
              series={{ Matches: ({ matches }) => matches }}
            />
          )}
          <p className="hint">
            From <Time of={result.from} /> to <Time of={result.to} />
          </p>
        </>
      )}
    </Card>
  );
}
