import { type ReactNode, useRef } from 'react';
import { Link } from 'wouter';
import type { Item } from '../api/client.ts';
import { LIVE, useApi } from '../api/hooks.ts';
import { bytes, count, percent, rate, roughly } from '../ui/format.tsx';
import { Card, Loaded, Page, Values } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';
import { AdminPause } from './belongings.tsx';

type Cost = Omit<Item<'GET /v1/costs'>, 'subscriptions'>;

const COLUMNS: Record<string, (cost: Cost) => ReactNode> = {
  '#CPU': ({ cpuShare }) => percent(cpuShare),
  '#matches': ({ matchRate }) => rate(matchRate),
  '#state': ({ stateBytes }) => bytes(stateBytes),
  '#visits': ({ visits }) => roughly(visits),
  '#cooldowns': ({ cooldowns }) => roughly(cooldowns),
  '#waiting': ({ waiting }) => roughly(waiting),
  '#held': ({ held }) => roughly(held),
};

/** With `subscriber`, only its own. */
export function CostliestSubscriptions({ subscriber }: { subscriber?: string }): ReactNode {
  const newest = useApi('GET /v1/costs', {}, LIVE);
  // Each answer puts the rows in another order, which would take a button's question away with its row.
  const shown = useRef(newest);
  if (!document.querySelector('dialog[open]')) shown.current = newest;
  return (
    <Card title="Costliest subscriptions">
      <Loaded query={shown.current}>
        {({ items }) => (
          <Table
            rows={items
              .filter(({ id }) => id === (subscriber ?? id))
              .flatMap(({ id, subscriptions }) => subscriptions.map((cost) => ({ ...cost, subscriber: id })))
              .sort((a, b) => b.cores - a.cores)}
            pageRows={10}
            empty="No subscription costs anything now."
            columns={{
              subscription: (row) => (subscriber ? row.id : `${row.subscriber} / ${row.id}`),
              ...COLUMNS,
              '#': (row) => <AdminPause {...row} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Costs(): ReactNode {
  return (
    <Page title="Costs" about="What each subscriber takes of the matchers now">
      <Card title="Subscribers">
        <Loaded query={useApi('GET /v1/costs', {}, LIVE)}>
          {({ matchers, items }) => (
            <>
              <Values
                as="stats"
                of={{
                  Matchers: count(matchers.count),
                  'Cores at work': roughly(matchers.cores),
                  Busiest: percent(matchers.busyShare),
                  Memory: bytes(matchers.memoryBytes),
                }}
              />
              <Table
                rows={items}
                empty="No subscriber costs anything now."
                searchIn={({ id }) => id}
                columns={{
                  subscriber: ({ id }) => <Link href={`/subscribers/${id}/subscriptions`}>{id}</Link>,
                  ...COLUMNS,
                }}
              />
            </>
          )}
        </Loaded>
      </Card>
      <CostliestSubscriptions />
    </Page>
  );
}
