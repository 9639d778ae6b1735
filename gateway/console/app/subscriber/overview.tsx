import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { OpenAlerts } from '../alert-list.tsx';
import { LIVE, useApi } from '../api/hooks.ts';
import { Chart, useSpan } from '../ui/chart.tsx';
import { duration, Time } from '../ui/format.tsx';
import { Card, Loaded, Note, Page } from '../ui/page.tsx';
import { Usage } from '../usage.tsx';

const timeOf = ({ at }: { at: string }): string => at;

export function Overview(): ReactNode {
  const [hours, picker] = useSpan();
  const usage = useApi('GET /v1/usage', {}, LIVE);
  const series = useApi(
    'GET /v1/usage/series',
    { query: { hours } },
    { refetchInterval: 10_000, keepsLast: true },
  );
  return (
    <Page title="Overview" actions={picker}>
      <OpenAlerts />
      {usage.data?.subscriptions.used === 0 && (
        <Note>
          To begin, <Link href="/fences/~new">draw a fence</Link> or{' '}
          <Link href="/catalogue">choose a scenario</Link>.
        </Note>
      )}
      <Card
        title="Quotas"
        actions={
          usage.data && (
            <span className="hint">
              The day turns <Time of={usage.data.matchesPerDay.resetsAt} />
            </span>
          )
        }
      >
        <Loaded query={usage}>{(data) => <Usage of={data} />}</Loaded>
      </Card>
      <Loaded query={series}>
        {({ items: points }) => (
          <div className="columns">
            <Card title="Matches a second">
              <Chart
                label="Matches a second"
                {...{ points, timeOf }}
                series={{ Matched: (p) => p.matchedRate, Delivered: (p) => p.deliveredRate }}
              />
            </Card>
            <Card title="Delay, from event to match">
              <Chart
                label="Delay"
                {...{ points, timeOf }}
                format={duration}
                series={{ Delay: (p) => p.delaySeconds }}
              />
            </Card>
            <Card title="Matches waiting">
              <Chart
                label="Matches waiting"
                {...{ points, timeOf }}
                series={{ 'Consumer lag': (p) => p.lag, Held: (p) => p.held }}
              />
            </Card>
            <Card title="Sent today">
              <Chart
                label="Sent today"
                {...{ points, timeOf }}
                series={{ Sent: (p) => p.sentToday, Quota: (p) => p.dailyLimit }}
              />
            </Card>
          </div>
        )}
      </Loaded>
    </Page>
  );
}
