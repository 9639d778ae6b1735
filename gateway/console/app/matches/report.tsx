import type { ReactNode } from 'react';
import { useApi, useMe, useParam } from '../api/hooks.ts';
import { Chart, useSpan } from '../ui/chart.tsx';
import { count, Time } from '../ui/format.tsx';
import { Card, Loaded, Note } from '../ui/page.tsx';
import { Pager, Table } from '../ui/table.tsx';
import { type Match, MatchTable } from './match-table.tsx';

const HOUR_MS = 3_600_000;
const iso = (timeMs: number): string => new Date(timeMs).toISOString();

/** `chosen` is HOUR/SUBSCRIBER/SUBSCRIPTION. */
function Records({ chosen, onClose }: { chosen: string; onClose(): void }): ReactNode {
  const [from, subscriber, subscription] = chosen.split('/');
  const [cursor] = useParam('cursor');
  const to = iso((Date.parse(from) || 0) + HOUR_MS);
  const records = useApi('GET /v1/reports/matches/records', {
    query: { from, to, subscriber, subscription, cursor, limit: 25 },
  });
  return (
    <Card
      title={`Records of ${subscription}`}
      actions={
        <button type="button" onClick={onClose}>
          Back to the hours
        </button>
      }
    >
      <Loaded query={records}>
        {({ items, next }) => (
          <>
            <MatchTable
              matches={items.map(({ match }) => match as unknown as Match)}
              empty="Today's grants and opt-outs leave none to show."
            />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function MatchReport({ subscription }: { subscription?: string }): ReactNode {
  const [hours, picker] = useSpan('24');
  const [chosen, choose] = useParam('records');
  const isReader = useMe()?.role === 'reader';
  const from = iso((Math.ceil(Date.now() / HOUR_MS) - hours) * HOUR_MS);
  const report = useApi(
    'GET /v1/reports/matches',
    { query: { from, subscription } },
    { refetchInterval: 30_000 },
  );
  if (chosen) return <Records chosen={chosen} onClose={() => choose('', { cursor: '' })} />;
  return (
    <Card title="Matches by hour" actions={picker}>
      <Loaded query={report}>
        {({ items, archivedFrom }) => {
          const totals = new Map(
            Array.from({ length: hours }, (_, index) => [iso(Date.parse(from) + index * HOUR_MS), 0]),
          );
          for (const { hour, matches } of items) totals.set(hour, (totals.get(hour) ?? 0) + matches);
          return (
            <>
              {archivedFrom && (
                <Note tone="warn">
                  The archive lacks matches from before <Time of={archivedFrom} />, so earlier hours are
                  incomplete.
                </Note>
              )}
              {items.length > 0 && (
                <Chart
                  label="Matches by hour"
                  isHourly
                  points={[...totals]}
                  timeOf={([hour]) => hour}
                  series={{ Matches: ([, total]) => total }}
                />
              )}
              <Table
                rows={items.toReversed()}
                empty={
                  archivedFrom
                    ? 'The archive has no match from this time.'
                    : 'Nothing was delivered in this time.'
                }
                searchIn={
                  subscription ? undefined : (row) => `${row.subscriber}/${row.subscription} ${row.scenario}`
                }
                columns={{
                  hour: ({ hour }) => <Time of={hour} />,
                  subscription: (row) => `${row.subscriber}/${row.subscription}`,
                  scenario: ({ scenario }) => scenario,
                  '#matches': ({ matches }) => count(matches),
                  '#subjects': ({ subjects }) => count(subjects),
                  '#records': (row) => (
                    <button
                      type="button"
                      disabled={isReader}
                      onClick={() => choose(`${row.hour}/${row.subscriber}/${row.subscription}`)}
                    >
                      Show
                    </button>
                  ),
                }}
              />
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
