import { type ReactNode, useState } from 'react';
import type { Body } from '../api/client.ts';
import { create, onlyOverRow } from '../api/edits.ts';
import { LIVE, useAction, useAll, useApi, useParam } from '../api/hooks.ts';
import { ActionButton, Form, IdField, Select, Text, Writable } from '../ui/form.tsx';
import { sentence, Time } from '../ui/format.tsx';
import { Badge, Card, Loaded, Page } from '../ui/page.tsx';
import { Pager, Table } from '../ui/table.tsx';

type Receiver = Body<'PUT /v1/alert-receivers/{id}'>;

function Receivers(): ReactNode {
  const [id, setId] = useState('');
  const [body, setBody] = useState<Receiver>({ kind: 'webhook', url: '' });
  const save = useAction(() => create('PUT /v1/alert-receivers/{id}', { params: { id }, body }));
  return (
    <Card title="Receivers">
      <Loaded query={useAll('GET /v1/alert-receivers', {}, LIVE)}>
        {(rows) => (
          <Table
            rows={rows}
            empty="Alerts are sent nowhere yet."
            columns={{
              receiver: (row) => row.id,
              kind: ({ kind }) => kind,
              server: ({ origin, lastError }) => (
                <>
                  {origin}
                  <p className="error">{lastError && sentence(lastError)}</p>
                </>
              ),
              '#': (row) => (
                <ActionButton
                  key={row.id}
                  label="Delete"
                  question={`Stop sending alerts to ${row.id}?`}
                  aim={() =>
                    onlyOverRow('GET /v1/alert-receivers/{id}', row, ({ kind, origin }) => [kind, origin])
                  }
                  work={(send) => send('DELETE /v1/alert-receivers/{id}', { params: { id: row.id } })}
                />
              ),
            }}
          />
        )}
      </Loaded>
      <Writable>
        <Form action={save} submit="Save receiver" done="Saved.">
          <div className="fields">
            <IdField label="Name" value={id} onChange={setId} />
            <Select
              label="Kind"
              value={body.kind}
              onChange={(kind) => setBody({ ...body, kind: kind as Receiver['kind'] })}
              options={[
                ['webhook', 'Webhook'],
                ['alertmanager', 'Alertmanager'],
              ]}
            />
            <Text
              label="URL"
              path="url"
              type="url"
              required
              value={body.url}
              onChange={(url) => setBody({ ...body, url })}
            />
            <Text
              label="Authorization"
              path="authorization"
              type="password"
              autoComplete="off"
              hint="The header, if it needs one"
              value={body.authorization ?? ''}
              onChange={(text) => setBody({ ...body, authorization: text || undefined })}
            />
          </div>
        </Form>
      </Writable>
    </Card>
  );
}

export function Alerts(): ReactNode {
  const [[status, setStatus], [cursor]] = [useParam('status', 'open'), useParam('cursor')];
  const alerts = useApi('GET /v1/alerts', { query: { status: status as 'open', cursor, limit: 25 } }, LIVE);
  const picker = ['open', 'resolved'].map((each) => (
    <button
      key={each}
      type="button"
      aria-pressed={each === status}
      onClick={() => setStatus(each, { cursor: '' })}
    >
      {sentence(each)}
    </button>
  ));
  return (
    <Page title="Alerts" about="Each resolves by itself once its fault has gone" actions={picker}>
      <Card>
        <Loaded query={alerts}>
          {({ items, next }) => (
            <>
              <Table
                rows={items}
                empty={status === 'open' ? 'Nothing is wrong.' : 'No alert has resolved yet.'}
                columns={{
                  opened: ({ openedAt }) => <Time of={openedAt} />,
                  alert: ({ code }) => <Badge of={code} />,
                  'what, and what to do': ({ message, advice, resolvedAt }) => (
                    <>
                      <p>{message}.</p>
                      <p className="muted">
                        {resolvedAt ? (
                          <>
                            Resolved <Time of={resolvedAt} />
                          </>
                        ) : (
                          advice
                        )}
                      </p>
                    </>
                  ),
                }}
              />
              <Pager next={next} />
            </>
          )}
        </Loaded>
      </Card>
      <Receivers />
    </Page>
  );
}
