import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { OpenAlerts } from '../alert-list.tsx';
import type { Answer } from '../api/client.ts';
import { LIVE, useApi } from '../api/hooks.ts';
import { Chart, useSpan } from '../ui/chart.tsx';
import { count, duration, rate, roughly, Time } from '../ui/format.tsx';
import { Badge, Card, Loaded, Note, Page, Values } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

type Figures = Answer<'GET /v1/pipeline'>;
type Sourced = Pick<Figures, 'sources'>;

const total = ({ sources }: Sourced, key: 'producedRate' | 'readRate' | 'backlog'): number =>
  sources.reduce((sum, source) => sum + source[key], 0);
const timeOf = ({ at }: { at: string }): string => at;

function worstDelay({ sources }: Sourced): number | null {
  const delays = sources.flatMap(({ delaySeconds }) => delaySeconds ?? []);
  return delays.length > 0 ? Math.max(...delays) : null;
}

function Stages({ of }: { of: Figures }): ReactNode {
  const { matching, delivery, sources, subscribers } = of;
  const share = (label: string, value: number): ReactNode => <progress aria-label={label} value={value} />;
  const stages: [id: string, title: string, rate: string, facts: Record<string, ReactNode>][] = [
    [
      'feed',
      'Feeds',
      rate(total(of, 'producedRate')),
      {
        Flowing: `${sources.filter(({ state }) => state === 'flowing').length} of ${sources.length}`,
        Clock: `${duration(worstDelay(of))} behind`,
      },
    ],
    [
      'intake',
      'Intake',
      rate(total(of, 'readRate')),
      {
        Unread: roughly(total(of, 'backlog')),
        Delay: duration(total(of, 'readRate') ? total(of, 'backlog') / total(of, 'readRate') : null),
      },
    ],
    [
      'matching',
      'Matching',
      rate(matching.eventRate),
      {
        Waiting: roughly(matching.backlog),
        Delay: duration(matching.delaySeconds),
        Busy: share('Busy', matching.busyShare),
      },
    ],
    [
      'delivery',
      'Delivery',
      rate(delivery.rate),
      { Held: roughly(delivery.held), Queue: share('Queue', delivery.queueFill) },
    ],
    [
      'consumers',
      'Consumers',
      `${roughly(subscribers.reduce((sum, { lag }) => sum + (lag ?? 0), 0))} behind`,
      { Subscribers: subscribers.length, Reading: subscribers.filter(({ lag }) => lag !== null).length },
    ],
  ];
  return (
    <ol className="stages" aria-label="Stages">
      {stages.map(([id, title, speed, facts]) => (
        <li key={id} className={`card stack stage ${id === of.bottleneck?.stage ? 'bad' : ''}`}>
          <Values as="stats" of={{ [title]: speed }} />
          <Values as="facts" of={facts} />
          {id === of.bottleneck?.stage && (
            <div>
              <Badge of="bottleneck" />
            </div>
          )}
        </li>
      ))}
    </ol>
  );
}

export function Pipeline(): ReactNode {
  const [hours, picker] = useSpan();
  const now = useApi('GET /v1/pipeline', {}, LIVE);
  const series = useApi(
    'GET /v1/pipeline/series',
    { query: { hours } },
    { refetchInterval: 10_000, keepsLast: true },
  );
  return (
    <Page
      title="Pipeline"
      about={
        now.data && (
          <>
            As of <Time of={now.data.at} />
          </>
        )
      }
      actions={picker}
    >
      <Loaded query={now}>
        {(figures) => (
          <>
            {figures.bottleneck ? (
              <Note tone="bad">
                <strong>{figures.bottleneck.message}.</strong> {figures.bottleneck.advice}.
              </Note>
            ) : (
              <Note tone="good">Every stage keeps up.</Note>
            )}
            <Stages of={figures} />
          </>
        )}
      </Loaded>
      <OpenAlerts />
      <Loaded query={series}>
        {({ items: points }) => (
          <div className="columns">
            <Card title="Events a second">
              <Chart
                label="Events a second"
                {...{ points, timeOf }}
                series={{ Produced: (p) => total(p, 'producedRate'), Applied: (p) => p.matching.eventRate }}
              />
            </Card>
            <Card title="Matches a second">
              <Chart
                label="Matches a second"
                {...{ points, timeOf }}
                series={{ Delivered: (p) => p.delivery.rate }}
              />
            </Card>
            <Card title="Delay">
              <Chart
                label="Delay"
                {...{ points, timeOf }}
                format={duration}
                series={{ 'Slowest clock': worstDelay, 'In the shard log': (p) => p.matching.delaySeconds }}
              />
            </Card>
            <Card title="Waiting">
              <Chart
                label="Waiting"
                {...{ points, timeOf }}
                series={{
                  'Unread records': (p) => total(p, 'backlog'),
                  'Held matches': (p) => p.delivery.held,
                }}
              />
            </Card>
          </div>
        )}
      </Loaded>
      {now.data && (
        <Card title="Sources">
          <Table
            rows={now.data.sources}
            empty={
              <>
                There is no source yet. <Link href="/sources/~new">Define the first.</Link>
              </>
            }
            columns={{
              source: ({ id }) => <Link href={`/sources/${id}`}>{id}</Link>,
              state: ({ state }) => <Badge of={state} />,
              '#produced': ({ producedRate }) => rate(producedRate),
              '#unread': ({ backlog }) => count(backlog),
              '#delay': ({ delaySeconds }) => duration(delaySeconds),
            }}
          />
        </Card>
      )}
    </Page>
  );
}
