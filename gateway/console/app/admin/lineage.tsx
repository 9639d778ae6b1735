import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useApi, useParam } from '../api/hooks.ts';
import { Badge, Card, Loaded, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

const MAX_NEEDS_SHOWN = 4;

export function Lineage(): ReactNode {
  const [without] = useParam('without');
  const lineage = useApi('GET /v1/lineage', { query: { without } });
  const linkTo = (id: string, text: string): ReactNode => (
    <Link href={`/lineage?${new URLSearchParams({ without: id })}`}>{text}</Link>
  );
  return (
    <Page title="Lineage" about="From topic to consumer group. Choose anything to see what breaks without it">
      <Card
        title={without ? `What breaks without ${without}` : undefined}
        actions={<Link href="/lineage">Show everything</Link>}
      >
        <Loaded query={lineage}>
          {({ items }) => (
            <Table
              rows={items}
              empty={without ? 'Nothing depends on it.' : 'There is no source yet.'}
              searchIn={({ id }) => id}
              columns={{
                kind: ({ kind }) => <Badge of={kind} />,
                name: ({ id, name }) => linkTo(id, name),
                'fed by': ({ needs }) =>
                  needs.slice(0, MAX_NEEDS_SHOWN).join(', ') +
                  (needs.length > MAX_NEEDS_SHOWN ? ` and ${needs.length - MAX_NEEDS_SHOWN} more` : ''),
              }}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
