import type { ReactNode } from 'react';
import { call, type Item } from './api/client.ts';
import { LIVE, useApi, useMe, useParam } from './api/hooks.ts';
import { ActionButton } from './ui/form.tsx';
import { sentence, Time } from './ui/format.tsx';
import { Badge, Card, Loaded, Page } from './ui/page.tsx';
import { Pager, Table } from './ui/table.tsx';

/** Weir owes these, so they cannot be cancelled. */
const DUTIES: string[] = ['erasure', 'backfill'];

export function StopButton({ id }: { id: string }): ReactNode {
  return (
    <ActionButton
      label="Stop"
      question="Stop this question? It will have no answer."
      work={() => call('DELETE /v1/inquiries/{id}', { params: { id } })}
    />
  );
}

function InquiryTable({ isOpen }: { isOpen: boolean }): ReactNode {
  const [cursor] = useParam('cursor');
  const isSubscriber = useMe()?.role === 'subscriber';
  const query = isOpen ? { open: 'true', limit: 1000 } : { open: 'false', cursor, limit: 25 };
  return (
    <Card title={isOpen ? 'Open' : 'Ended'}>
      <Loaded query={useApi('GET /v1/inquiries', { query }, LIVE)}>
        {({ items, next }) => (
          <>
            <Table<Item<'GET /v1/inquiries'>>
              rows={items}
              empty={isOpen ? 'No question waits or runs.' : 'None has ended lately.'}
              columns={{
                asked: ({ createdAt }) => <Time of={createdAt} />,
                ...(!isSubscriber && { by: ({ subscriber, askedBy }) => subscriber ?? askedBy }),
                kind: ({ kind }) => kind,
                status: ({ status, cancelled }) => <Badge of={cancelled ? 'cancelled' : status} />,
                [isOpen ? 'action' : 'why']: ({ id, kind, error }) =>
                  isOpen
                    ? !DUTIES.includes(kind) && <StopButton key={id} id={id} />
                    : error && sentence(error),
              }}
            />
            {!isOpen && <Pager next={next} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function Inquiries(): ReactNode {
  return (
    <Page title="Questions" about="Backtests and all else that is asked of the archive">
      <InquiryTable isOpen />
      <InquiryTable isOpen={false} />
    </Page>
  );
}
