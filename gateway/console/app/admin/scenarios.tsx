import { type ReactNode, useState } from 'react';
import { Link, useLocation, useParams } from 'wouter';
import type { Body } from '../api/client.ts';
import { create, type Save } from '../api/edits.ts';
import { useAction, useAll } from '../api/hooks.ts';
import type { Kind } from '../subscriber/schema.ts';
import { Editing } from '../ui/editing.tsx';
import { ActionButton, Check, Form, IdField, Json, Select, Text, Writable } from '../ui/form.tsx';
import { Badge, Card, Loaded, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

const SETTINGS_OF_KIND: Record<Kind, Record<string, unknown>> = {
  enter: {},
  dwell: {},
  exit: {},
  event: { where: undefined },
  change: { where: undefined, field: undefined, fireOnFirst: false },
  threshold: { where: undefined, field: undefined, direction: 'above' },
  total: { where: undefined, field: undefined, period: 'day' },
  absence: { where: undefined },
};

const same = (values: string[]): [string, string][] => values.map((value) => [value, value]);

export function Scenarios(): ReactNode {
  return (
    <Page
      title="Scenarios"
      about="The triggers that subscribers choose from"
      actions={
        <Link className="button primary" href="/scenarios/~new">
          New scenario
        </Link>
      }
    >
      <Card>
        <Loaded query={useAll('GET /v1/scenarios')}>
          {(rows) => (
            <Table
              rows={rows}
              empty="There is no scenario yet."
              searchIn={({ id, source, kind, description }) => `${id} ${source} ${kind} ${description}`}
              columns={{
                scenario: ({ id }) => <Link href={`/scenarios/${id}`}>{id}</Link>,
                kind: ({ kind }) => <Badge of={kind} />,
                source: ({ source }) => source,
                description: ({ description }) => String(description ?? ''),
              }}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function Editor({
  stored: { id: storedId, paramsSchema, matchSchema, ...stored },
  send,
}: {
  stored: Record<string, unknown>;
  send: Save;
}): ReactNode {
  const [, navigate] = useLocation();
  const [id, setId] = useState(String(storedId ?? ''));
  const [draft, setDraft] = useState(stored);
  const sources = useAll('GET /v1/sources').data ?? [];
  const source = sources.find((each) => each.id === draft.source) ?? sources[0];
  const settings = SETTINGS_OF_KIND[draft.kind as Kind];
  const own = Object.fromEntries(
    Object.entries(settings).map(([name, usual]) => [name, draft[name] ?? usual]),
  );
  const body: Record<string, unknown> = {
    description: draft.description,
    source: draft.source ?? source?.id,
    kind: draft.kind,
    filter: draft.filter,
    ...own,
  };
  const save = useAction(async () => {
    await send('PUT /v1/scenarios/{id}', { params: { id }, body: body as Body<'PUT /v1/scenarios/{id}'> });
    navigate(`/scenarios/${id}`);
  });
  const bound = (name: string): { path: string; onChange(value: unknown): void } => ({
    path: name,
    onChange: (value) => setDraft({ ...draft, [name]: value === '' ? undefined : value }),
  });
  const select = (label: string, name: string, options: [string, string][]): ReactNode =>
    name in body && (
      <Select label={label} {...bound(name)} value={String(body[name] ?? '')} options={options} />
    );
  return (
    <Card>
      <Writable>
        <Form action={save} submit="Save scenario" done="Saved.">
          {!storedId && <IdField label="Name" value={id} onChange={setId} />}
          <Text label="Description" {...bound('description')} value={String(draft.description ?? '')} />
          <div className="fields">
            {select('Source', 'source', same(sources.map((each) => each.id)))}
            {select('Kind', 'kind', same(Object.keys(SETTINGS_OF_KIND)))}
            {select('Field', 'field', [
              ['', draft.kind === 'total' ? 'None: count events' : 'Choose one'],
              ...same(Object.keys(source?.fields ?? {})),
            ])}
            {select('Direction', 'direction', same(['above', 'below']))}
            {select('Period', 'period', same(['day', 'month']))}
          </div>
          {'fireOnFirst' in body && (
            <Check
              label="A subject's first value counts as a change"
              {...bound('fireOnFirst')}
              value={body.fireOnFirst === true}
            />
          )}
          <div className="columns">
            {'where' in body && (
              <Json
                label="Where"
                rows={8}
                hint="Chooses the events that it sees at all"
                {...bound('where')}
                value={draft.where}
              />
            )}
            <Json
              label="Filter"
              rows={8}
              hint="Every match must pass it"
              {...bound('filter')}
              value={draft.filter}
            />
          </div>
        </Form>
      </Writable>
    </Card>
  );
}

export function Scenario(): ReactNode {
  const [, navigate] = useLocation();
  const { id } = useParams<{ id?: string }>();
  const params = { id: id ?? '' };
  if (id === undefined)
    return (
      <Page title="New scenario">
        <Editor stored={{ kind: 'event' }} send={create} />
      </Page>
    );
  const remove = (send: Save): ReactNode => (
    <ActionButton
      label="Delete"
      question={`Delete the scenario ${id}?`}
      work={() => send('DELETE /v1/scenarios/{id}', { params }).then(() => navigate('/scenarios'))}
    />
  );
  return (
    <Editing of="GET /v1/scenarios/{id}" id={id} part={({ paramsSchema, matchSchema, ...body }) => body}>
      {(stored, save) => (
        <Page title={id} about="Scenario" actions={remove(save)}>
          <Editor stored={stored} send={save} />
        </Page>
      )}
    </Editing>
  );
}
