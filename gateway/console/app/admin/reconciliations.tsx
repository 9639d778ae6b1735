import type { ReactNode } from 'react';
import { Link, useLocation, useParams } from 'wouter';
import { call } from '../api/client.ts';
import { LIVE, useApi, useParam } from '../api/hooks.ts';
import { StopButton } from '../inquiries.tsx';
import { ActionButton } from '../ui/form.tsx';
import { count, percent, sentence, Time } from '../ui/format.tsx';
import { Badge, Card, Empty, Loaded, Note, Page, Values } from '../ui/page.tsx';
import { Pager, Table } from '../ui/table.tsx';

const SAMPLE = 500;

const agreementText = (share: number | null | undefined): string =>
  share === null ? 'Nothing judged' : percent(share);

export function Reconciliations(): ReactNode {
  const [[, navigate], [cursor]] = [useLocation(), useParam('cursor')];
  const start = (
    <ActionButton
      label="Reconcile now"
      work={() =>
        call('POST /v1/reconciliations', { body: { sample: SAMPLE } }).then(({ id }) =>
          navigate(`/reconciliations/${id}`),
        )
      }
    />
  );
  return (
    <Page
      title="Reconciliation"
      about="A day's matches, computed again in SQL and compared with what was delivered"
      actions={start}
    >
      <Card>
        <Loaded query={useApi('GET /v1/reconciliations', { query: { cursor, limit: 25 } }, LIVE)}>
          {({ items, next }) => (
            <>
              <Table
                rows={items}
                empty="None has run yet. One starts each day."
                columns={{
                  started: ({ id, createdAt }) => (
                    <Link href={`/reconciliations/${id}`}>
                      <Time of={createdAt} />
                    </Link>
                  ),
                  status: ({ status, cancelled }) => <Badge of={cancelled ? 'cancelled' : status} />,
                  '#agreement': ({ result }) => agreementText(result?.agreement),
                  '#agreed': ({ result }) => count(result?.agreed),
                  '#missing': ({ result }) => count(result?.missing),
                  '#extra': ({ result }) => count(result?.extra),
                }}
              />
              <Pager next={next} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function Differences({ id }: { id: string }): ReactNode {
  const [cursor] = useParam('cursor');
  return (
    <Card title="Differences">
      <Loaded
        query={useApi('GET /v1/reconciliations/{id}/differences', {
          params: { id },
          query: { cursor, limit: 25 },
        })}
      >
        {({ items, next }) => (
          <>
            <Table
              rows={items}
              empty="They are no longer kept."
              columns={{
                time: ({ time }) => <Time of={time} />,
                subscription: (row) => `${row.subscriber}/${row.subscription}`,
                subject: ({ subject }) => subject,
                kind: ({ kind }) => kind,
                cause: ({ cause }) => <Badge of={cause} />,
              }}
            />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function Reconciliation(): ReactNode {
  const params = useParams<{ id: string }>();
  return (
    <Loaded query={useApi('GET /v1/reconciliations/{id}', { params }, LIVE)}>
      {({ status, createdAt, error, result }) => (
        <Page
          title="Reconciliation"
          badge={status}
          about={<Time of={createdAt} />}
          actions={!error && !result && <StopButton id={params.id} />}
        >
          {error && <Note tone="bad">{sentence(error)}</Note>}
          {!error && !result && (
            <Card>
              <Empty>
                {status === 'queued' ? 'It waits for an archiver.' : 'An archiver is at work on it.'}
              </Empty>
            </Card>
          )}
          {result && (
            <>
              <Card>
                <Values
                  as="stats"
                  of={{
                    Agreement: agreementText(result.agreement),
                    Agreed: count(result.agreed),
                    Missing: count(result.missing),
                    Extra: count(result.extra),
                    Excused: count(result.excused),
                    'Subscriptions skipped': count(result.skipped.length),
                  }}
                />
              </Card>
              {result.missing + result.extra + result.excused > 0 && <Differences id={params.id} />}
              <Card title="Subscriptions">
                <Table
                  rows={result.subscriptions.toSorted((a, b) => (a.agreement ?? 2) - (b.agreement ?? 2))}
                  empty="None could be reconciled."
                  searchIn={({ subscriber, id }) => `${subscriber}/${id}`}
                  columns={{
                    subscription: ({ subscriber, id }) => `${subscriber}/${id}`,
                    from: ({ from }) => <Time of={from} />,
                    to: ({ to }) => <Time of={to} />,
                    '#agreement': ({ agreement }) => agreementText(agreement),
                    '#agreed': ({ agreed }) => count(agreed),
                    '#missing': ({ missing }) => count(missing),
                    '#extra': ({ extra }) => count(extra),
                  }}
                />
              </Card>
              {result.skipped.length > 0 && (
                <Card title="Skipped">
                  <Table
                    rows={result.skipped}
                    empty=""
                    columns={{
                      subscription: ({ subscriber, id }) => `${subscriber}/${id}`,
                      why: ({ reason }) => sentence(reason),
                    }}
                  />
                </Card>
              )}
            </>
          )}
        </Page>
      )}
    </Loaded>
  );
}
