import type { ReactNode } from 'react';
import { type Input, send } from '../api/client.ts';
import { useApi, useParam, useSettled } from '../api/hooks.ts';
import { ActionButton, Text } from '../ui/form.tsx';
import { Time } from '../ui/format.tsx';
import { Badge, Card, Loaded, Page } from '../ui/page.tsx';
import { Pager, Table } from '../ui/table.tsx';

async function download(query: Input<'GET /v1/audit/export'>['query']): Promise<void> {
  const href = URL.createObjectURL(await (await send('GET /v1/audit/export', { query })).blob());
  Object.assign(document.createElement('a'), { href, download: 'weir-audit.csv' }).click();
  URL.revokeObjectURL(href);
}

export function Audit(): ReactNode {
  const [[actor, setActor], [kind, setKind], [subscriber, setSubscriber], [cursor]] = [
    useParam('actor'),
    useParam('kind'),
    useParam('subscriber'),
    useParam('cursor'),
  ];
  const filter = useSettled({ actor, kind, subscriber });
  const entries = useApi('GET /v1/audit', { query: { ...filter, cursor, limit: 25 } }, { keepsLast: true });
  const fromStart = { cursor: '' };
  return (
    <Page
      title="Audit"
      about="Every change, and every look-up of a subject"
      actions={
        <ActionButton label="Export CSV" isReadOnly work={() => download({ ...filter, format: 'csv' })} />
      }
    >
      <Card>
        <div className="fields">
          <Text
            label="Who"
            placeholder="admin"
            value={actor}
            onChange={(text) => setActor(text, fromStart)}
          />
          <Text
            label="Kind"
            placeholder="subscription"
            value={kind}
            onChange={(text) => setKind(text, fromStart)}
          />
          <Text label="Subscriber" value={subscriber} onChange={(text) => setSubscriber(text, fromStart)} />
        </div>
        <Loaded query={entries}>
          {({ items, next }) => (
            <>
              <Table
                rows={items}
                empty="No entry fits."
                columns={{
                  when: ({ at }) => <Time of={at} />,
                  who: (entry) => entry.actor,
                  did: ({ action }) => <Badge of={action} />,
                  what: ({ id, kind, key, before, after }) => (
                    <details key={id}>
                      <summary>
                        {kind} {key}
                      </summary>
                      <pre>{JSON.stringify({ before, after }, null, 2)}</pre>
                    </details>
                  ),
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
