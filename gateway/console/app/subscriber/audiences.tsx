import { type ReactNode, useState } from 'react';
import type { Item } from '../api/client.ts';
import { create, onlyOverRow } from '../api/edits.ts';
import { LIVE, useAction, useAll } from '../api/hooks.ts';
import { FilterBuilder } from '../filters/builder.tsx';
import type { Pattern } from '../filters/conditions.ts';
import { ActionButton, Form, IdField } from '../ui/form.tsx';
import { count } from '../ui/format.tsx';
import { Badge, Card, Loaded, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

export const sizeOf = ({ size, sizeBelow }: Item<'GET /v1/audiences'>): string =>
  sizeBelow ? `under ${sizeBelow}` : count(size);

function NewAudience(): ReactNode {
  const [id, setId] = useState('');
  const [filter, setFilter] = useState<Pattern>();
  const save = useAction(() =>
    create('PUT /v1/audiences/{id}', { params: { id }, body: { filter: filter ?? {} } }),
  );
  return (
    <Card title="New audience">
      <Loaded query={useAll('GET /v1/tags')}>
        {(tags) => (
          <Form action={save} submit="Save and count" done="Saved. Its size follows shortly.">
            <div className="fields">
              <IdField label="Name" value={id} onChange={setId} />
            </div>
            <FilterBuilder
              fields={tags.map(({ name, type }) => ({ root: '', name, type: type.replace('[]', '') }))}
              value={filter}
              onChange={setFilter}
            />
          </Form>
        )}
      </Loaded>
    </Card>
  );
}

export function Audiences(): ReactNode {
  return (
    <Page title="Audiences" about="Sets of people that a subscription can keep to, or leave out">
      <Card>
        <Loaded query={useAll('GET /v1/audiences', {}, LIVE)}>
          {(rows) => (
            <Table
              rows={rows}
              empty="You have no audience yet."
              searchIn={({ id }) => id}
              columns={{
                audience: ({ id }) => id,
                who: ({ filter, reason }) => (
                  <>
                    {filter ? <code>{JSON.stringify(filter)}</code> : 'An uploaded list'}
                    <p className="error">{reason}</p>
                  </>
                ),
                status: ({ status }) => <Badge of={status} />,
                '#people': sizeOf,
                '#': (row) => (
                  <ActionButton
                    key={row.id}
                    label="Delete"
                    question={`Delete the audience ${row.id}?`}
                    aim={() =>
                      onlyOverRow('GET /v1/audiences/{id}', row, ({ filter, description }) => [
                        filter,
                        description,
                      ])
                    }
                    work={(send) => send('DELETE /v1/audiences/{id}', { params: { id: row.id } })}
                  />
                ),
              }}
            />
          )}
        </Loaded>
      </Card>
      <NewAudience />
    </Page>
  );
}
