/** A subscriber's subscriptions, fences and audiences, as an admin sees them. */
import type { ReactNode } from 'react';
import { type Answer, call } from '../api/client.ts';
import { useAll } from '../api/hooks.ts';
import { draftOf } from '../subscriber/draft-of.ts';
import { Code } from '../ui/code.tsx';
import { ActionButton } from '../ui/form.tsx';
import { count, duration, sentence } from '../ui/format.tsx';
import { Badge, Card, Loaded } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

type Subscription = Answer<'GET /v1/subscriptions/{id}'>;

interface Owned {
  subscriber: string;
}

export function AdminPause({
  subscriber,
  id,
  pausedBy,
}: Owned & Pick<Subscription, 'id' | 'pausedBy'>): ReactNode {
  const paused = pausedBy === undefined;
  return (
    <ActionButton
      key={`${subscriber}/${id}`}
      label={paused ? 'Pause' : 'Lift the pause'}
      question={
        paused
          ? `Pause ${id} of ${subscriber}? It matches nothing until an admin lifts the pause.`
          : undefined
      }
      work={() =>
        call('PATCH /v1/subscriptions/{id}', { params: { id }, query: { subscriber }, body: { paused } })
      }
    />
  );
}

function Definition(subscription: Subscription): ReactNode {
  const body = draftOf(subscription);
  return (
    <details>
      <summary>{subscription.id}</summary>
      <Code of={body} />
    </details>
  );
}

export function SubscriptionsOf({ subscriber }: Owned): ReactNode {
  return (
    <Card title="Subscriptions">
      <Loaded query={useAll('GET /v1/subscriptions', { query: { subscriber } }, { refetchInterval: 30_000 })}>
        {(rows) => (
          <Table
            rows={rows}
            empty="It has no subscription."
            searchIn={({ id, scenario, status }) => `${id} ${scenario} ${status}`}
            columns={{
              subscription: (row) => <Definition key={row.id} {...row} />,
              scenario: ({ scenario }) => scenario,
              status: ({ status, reason, stopped }) => (
                <>
                  <Badge of={stopped && status === 'active' ? 'stopped' : status} />
                  {reason && <p className="muted">{sentence(reason)}</p>}
                </>
              ),
              '#matched': ({ counts }) => count(counts.matched),
              '#held': ({ counts }) => count(counts.held),
              '#': ({ id, pausedBy }) => <AdminPause {...{ subscriber, id, pausedBy }} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function FencesOf({ subscriber }: Owned): ReactNode {
  return (
    <Card title="Fences">
      <Loaded query={useAll('GET /v1/fences', { query: { subscriber } })}>
        {(rows) => (
          <Table
            rows={rows}
            empty="It has no fence."
            searchIn={({ id, description = '' }) => `${id} ${description}`}
            columns={{
              fence: ({ id }) => id,
              description: ({ description }) => description,
              '#cells': ({ cellCount }) => count(cellCount),
              '#grace': ({ graceSeconds }) => duration(graceSeconds),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function AudiencesOf({ subscriber }: Owned): ReactNode {
  return (
    <Card title="Audiences">
      <Loaded query={useAll('GET /v1/audiences', { query: { subscriber } })}>
        {(rows) => (
          <Table
            rows={rows}
            empty="It has no audience."
            searchIn={({ id }) => id}
            columns={{
              audience: ({ id }) => id,
              who: ({ filter }) => (filter ? <code>{JSON.stringify(filter)}</code> : 'An uploaded list'),
              status: ({ status }) => <Badge of={status} />,
              '#people': ({ size, sizeBelow }) => (sizeBelow ? `under ${sizeBelow}` : count(size)),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
