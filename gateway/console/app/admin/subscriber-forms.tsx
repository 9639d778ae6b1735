import { type ReactNode, useState } from 'react';
import { type Answer, type Body, call } from '../api/client.ts';
import type { Save } from '../api/edits.ts';
import { useAction, useAll, useApi, usePatcher } from '../api/hooks.ts';
import { Editing } from '../ui/editing.tsx';
import { Amount, Check, Choices, Form, Json, Select, Writable } from '../ui/form.tsx';
import { Card } from '../ui/page.tsx';
import { QUOTAS, type Quota } from '../usage.tsx';

type Stored = Answer<'GET /v1/subscribers/{id}'>;
type Patch = Body<'PATCH /v1/subscribers/{id}'>;
export type Grants = NonNullable<Body<'POST /v1/subscribers'>['grants']>;
type Quotas = Stored['quotas'];

export const patchSubscriber = (id: string, body: Patch, send: Save = call): Promise<Stored> =>
  send('PATCH /v1/subscribers/{id}', { params: { id }, body });

export function GrantFields({
  grants,
  onChange,
}: {
  grants: Grants;
  onChange(grants: Grants): void;
}): ReactNode {
  const options = {
    scenarios: useAll('GET /v1/scenarios').data?.map(({ id }) => id),
    tags: useAll('GET /v1/tags').data?.map(({ name }) => name),
    fields: useAll('GET /v1/sources').data?.flatMap(({ fields }) => Object.keys(fields)),
  };
  const absentTag = Object.keys((grants.scope as { tags?: object } | undefined)?.tags ?? {}).find(
    (tag) => tag !== '$or' && options.tags?.includes(tag) === false,
  );
  const edit = (edits: Grants): void => onChange({ ...grants, ...edits });
  const lists = (['scenarios', 'tags', 'fields'] as const).map((key) => {
    const value = grants[key] ?? [];
    return (
      <div key={key} className="field">
        <Check
          label={`All ${key}, now and later`}
          value={value === '*'}
          onChange={(isAll) => edit({ [key]: isAll ? '*' : [] })}
        />
        {value !== '*' && (
          <Choices
            label={`Or these ${key}`}
            path={`grants.${key}`}
            options={options[key] ?? []}
            value={value}
            onChange={(chosen) => edit({ [key]: chosen })}
          />
        )}
      </div>
    );
  });
  return (
    <>
      {lists}
      <div className="fields">
        <Select
          label="Subjects appear as"
          value={grants.subjectIds ?? 'pseudonym'}
          onChange={(kind) => edit({ subjectIds: kind as Grants['subjectIds'] })}
          options={[
            ['pseudonym', 'Pseudonyms'],
            ['plain', 'Plain ids'],
          ]}
        />
        <Amount
          label="Fewest cells in a fence"
          path="grants.minFenceCells"
          min={0}
          value={grants.minFenceCells}
          onChange={(minFenceCells) => edit({ minFenceCells })}
        />
      </div>
      <div className="columns">
        <Json
          label="Scope"
          path="grants.scope"
          rows={4}
          hint="A filter that is added to each of its subscriptions"
          error={
            absentTag && `There is no tag "${absentTag}". Saved like this, it pauses every subscription.`
          }
          value={grants.scope}
          onChange={(scope) => edit({ scope })}
        />
        <Json
          label="Area"
          path="grants.area"
          rows={4}
          hint="Its fences must lie within this circle, geometry or list of cells"
          value={grants.area}
          onChange={(area) => edit({ area })}
        />
      </div>
      <Check
        label="An emergency service: its matches include those who opted out"
        value={grants.optOutExempt ?? false}
        onChange={(isExempt) => edit({ optOutExempt: isExempt || undefined })}
      />
    </>
  );
}

function GrantsEditor({ stored: { id, grants: opened }, save }: { stored: Stored; save: Save }): ReactNode {
  const [grants, setGrants] = useState<Grants>(opened);
  const send = usePatcher<Grants>(opened, (changes) =>
    patchSubscriber(id, { grants: changes } as Patch, save),
  );
  const action = useAction(() => send(grants));
  return (
    <Writable>
      <Form
        action={action}
        submit="Save grants"
        done="Saved. Subscriptions that they no longer allow are paused."
      >
        <GrantFields grants={grants} onChange={setGrants} />
      </Form>
    </Writable>
  );
}

export function GrantsForm({ id }: { id: string }): ReactNode {
  return (
    <Card title="Grants">
      <Editing of="GET /v1/subscribers/{id}" id={id} part={({ grants }) => grants}>
        {(stored, save) => <GrantsEditor stored={stored} save={save} />}
      </Editing>
    </Card>
  );
}

function QuotaForm({
  stored,
  inherited = {},
  save,
}: {
  stored: Quotas;
  inherited?: Quotas;
  save(quotas: Quotas): Promise<unknown>;
}): ReactNode {
  const [quotas, setQuotas] = useState(stored);
  const action = useAction(() => save(quotas));
  return (
    <Writable>
      <Form action={action} submit="Save quotas" done="Saved.">
        <div className="fields">
          {(Object.keys(QUOTAS) as Quota[]).map((name) => (
            <Amount
              key={name}
              label={QUOTAS[name]}
              path={`quotas.${name}`}
              min={0}
              step={1}
              placeholder={String((quotas[name] === null ? null : inherited[name]) ?? 'No limit')}
              value={quotas[name] ?? undefined}
              onChange={(limit) => setQuotas({ ...quotas, [name]: limit })}
            />
          ))}
        </div>
      </Form>
    </Writable>
  );
}

export function QuotasForm({ id }: { id: string }): ReactNode {
  const inherited = useApi('GET /v1/quota-defaults').data;
  const withDefaults = (quotas: Quotas): object =>
    Object.fromEntries(
      (Object.keys(QUOTAS) as Quota[]).map((name) => [
        name,
        quotas[name] === undefined ? 'default' : quotas[name],
      ]),
    );
  return (
    <Card title="Quotas" actions={<span className="hint">An empty one follows the default</span>}>
      <Editing of="GET /v1/subscribers/{id}" id={id} part={({ quotas }) => quotas}>
        {(stored, save) => (
          <QuotaForm
            stored={stored.quotas}
            inherited={inherited}
            save={(quotas) => patchSubscriber(id, { quotas: withDefaults(quotas) } as Patch, save)}
          />
        )}
      </Editing>
    </Card>
  );
}

export function DefaultQuotas(): ReactNode {
  return (
    <Card title="Default quotas">
      <Editing of="GET /v1/quota-defaults">
        {(stored, save) => (
          <QuotaForm stored={stored} save={(body) => save('PUT /v1/quota-defaults', { body })} />
        )}
      </Editing>
    </Card>
  );
}
