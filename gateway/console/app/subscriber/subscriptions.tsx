import type { ReactNode } from 'react';
import { Link, useLocation, useParams } from 'wouter';
import { type Answer, type Body, call } from '../api/client.ts';
import { onlyOver, type Save } from '../api/edits.ts';
import { LIVE, useAll, useApi, useItem, useMe, useParam, usePatcher } from '../api/hooks.ts';
import { Explain } from '../matches/explain.tsx';
import { LiveMatches } from '../matches/live.tsx';
import { MatchReport } from '../matches/report.tsx';
import { Code } from '../ui/code.tsx';
import { Editing } from '../ui/editing.tsx';
import { ActionButton, Select } from '../ui/form.tsx';
import { count, sentence, Time } from '../ui/format.tsx';
import { Badge, Card, Empty, Loaded, Note, Page, Tabs, Values } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';
import { CONSUMERS } from './consumer-code.ts';
import { draftOf } from './draft-of.ts';
import { MissedNotes } from './missed-notes.tsx';
import { takesParam } from './schema.ts';
import { SubscriptionForm } from './subscription-form.tsx';

type Stored = Answer<'GET /v1/subscriptions/{id}'>;
type Patch = Body<'PATCH /v1/subscriptions/{id}'>;

const patch = (id: string, body: Patch, send: Save): Promise<Stored> =>
  send('PATCH /v1/subscriptions/{id}', { params: { id }, body });

export function Subscriptions(): ReactNode {
  return (
    <Page
      title="Subscriptions"
      actions={
        <Link className="button primary" href="/subscriptions/~new">
          New subscription
        </Link>
      }
    >
      <Card>
        <Loaded query={useAll('GET /v1/subscriptions', {}, { refetchInterval: 30_000 })}>
          {(rows) => (
            <Table
              rows={rows}
              empty={
                <>
                  You have no subscription yet. <Link href="/catalogue">Choose a scenario.</Link>
                </>
              }
              searchIn={({ id, scenario, status, description = '' }) =>
                `${id} ${scenario} ${status} ${description}`
              }
              columns={{
                subscription: ({ id }) => <Link href={`/subscriptions/${id}`}>{id}</Link>,
                scenario: ({ scenario }) => scenario,
                status: ({ status, stopped }) => (
                  <Badge of={stopped && status === 'active' ? 'stopped' : status} />
                ),
                '#matched': ({ counts }) => count(counts.matched),
                '#delivered': ({ counts }) => count(counts.delivered),
                '#held': ({ counts }) => count(counts.held),
              }}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

export function NewSubscription(): ReactNode {
  const [, navigate] = useLocation();
  const [[chosen, choose], [fence]] = [useParam('scenario'), useParam('fence')];
  return (
    <Page title="New subscription">
      <Loaded query={useAll('GET /v1/scenarios')}>
        {(scenarios) => {
          const scenario =
            scenarios.find(({ id }) => id === chosen) ??
            scenarios.find(({ kind }) => kind === 'enter') ??
            scenarios[0];
          if (!scenario)
            return (
              <Card>
                <Empty>You are not granted any scenario. Ask an admin.</Empty>
              </Card>
            );
          return (
            <SubscriptionForm
              key={scenario.id}
              scenario={scenario}
              initial={{
                scenario: scenario.id,
                params: fence && takesParam(scenario, 'fences') ? { fences: [fence] } : {},
              }}
              chooser={
                <Select
                  label="Scenario"
                  hint={String(scenario.description ?? '')}
                  value={scenario.id}
                  onChange={choose}
                  options={scenarios.map(({ id }) => [id, id])}
                />
              }
              save={(draft, id) =>
                call('POST /v1/subscriptions', { body: { id, ...draft } }).then(() =>
                  navigate(`/subscriptions/${id}`),
                )
              }
            />
          );
        }}
      </Loaded>
    </Page>
  );
}

function Connect({ id, delivery, format }: Stored): ReactNode {
  const [chosen, choose] = useParam('client', 'kcat');
  const [, codeOf] = Object.entries(CONSUMERS).find(([name]) => name === chosen) ?? ['', CONSUMERS.kcat];
  const picker = Object.keys(CONSUMERS).map((name) => (
    <button key={name} type="button" aria-pressed={name === chosen} onClick={() => choose(name)}>
      {name}
    </button>
  ));
  return (
    <Card title="Read the matches from Kafka" actions={picker}>
      <p className="muted">
        Set <code>WEIR_KAFKA_SUBSCRIBER_PASSWORD</code> to your Kafka password. Subscriptions on one channel
        share <code>{delivery.topic}</code>. After a fault a match can repeat, with the same <code>id</code>.
      </p>
      {format === 'avro' && (
        <Note tone="warn">
          These matches are Avro. Decode each value with the schema below, instead of printing it as text.
        </Note>
      )}
      <Code of={codeOf(delivery, id)} />
      <details>
        <summary>The schema of a match</summary>
        <Code of={delivery.schema} />
      </details>
    </Card>
  );
}

function Editor({ stored, send }: { stored: Stored; send: Save }): ReactNode {
  const body = draftOf(stored);
  const save = usePatcher(body, (changes) => patch(stored.id, changes as Patch, send));
  return (
    <Loaded query={useApi('GET /v1/scenarios/{id}', { params: { id: body.scenario } })}>
      {(scenario) => <SubscriptionForm scenario={scenario} initial={body} save={save} />}
    </Loaded>
  );
}

function Edit({ id }: Stored): ReactNode {
  return (
    <Editing of="GET /v1/subscriptions/{id}" id={id} part={draftOf}>
      {(stored, save) => <Editor stored={stored} send={save} />}
    </Editing>
  );
}

function Why({ id }: Stored): ReactNode {
  if (useMe()?.grants?.subjectIds === 'plain') return <Explain subscription={id} />;
  return (
    <Card>
      <Empty>You see pseudonyms, so you cannot ask about a person. An admin can.</Empty>
    </Card>
  );
}

const TABS = new Map<string, [label: string, view: (stored: Stored) => ReactNode]>([
  ['', ['Live', ({ id }) => <LiveMatches id={id} />]],
  ['history', ['History', ({ id }) => <MatchReport subscription={id} />]],
  ['connect', ['Connect', Connect]],
  ['explain', ['Explain', Why]],
  ['edit', ['Edit', Edit]],
]);

export function Subscription(): ReactNode {
  const [, navigate] = useLocation();
  const { id, tab = '' } = useParams<{ id: string; tab?: string }>();
  const View = TABS.get(tab)?.[1];
  return (
    <Loaded query={useItem('GET /v1/subscriptions/{id}', id, LIVE)}>
      {({ answer: stored, etag }) => {
        const aim = (): Save => onlyOver(etag);
        const { status, reason, counts } = stored;
        const isEnding = status !== 'ended' && Date.parse(stored.endsAt ?? '') <= Date.now();
        const actions = (
          <>
            {status !== 'ended' && !stored.pausedBy && (
              <ActionButton
                label={status === 'paused' ? 'Resume' : 'Pause'}
                aim={aim}
                work={(send) => patch(id, { paused: status !== 'paused' }, send)}
              />
            )}
            {status !== 'ended' && !isEnding && (
              <ActionButton
                label="End"
                question="End it now? It keeps its counts, and a later end brings it back."
                aim={aim}
                work={(send) => patch(id, { endsAt: new Date().toISOString() }, send)}
              />
            )}
            <ActionButton
              label="Delete"
              question={`Delete ${id}? Its topic stays.`}
              aim={aim}
              work={(send) =>
                send('DELETE /v1/subscriptions/{id}', { params: { id } }).then(() =>
                  navigate('/subscriptions'),
                )
              }
            />
          </>
        );
        return (
          <Page
            title={id}
            badge={status}
            about={
              stored.description ??
              [stored.scenario, stored.params.fences?.slice(0, 5).join(', ')].filter(Boolean).join(' in ')
            }
            actions={actions}
          >
            {reason && <Note tone="warn">{sentence(reason)}.</Note>}
            <MissedNotes {...stored} />
            {isEnding && (
              <Note tone="warn">
                It ends once its source has caught up with <Time of={stored.endsAt} />. Nothing later will
                match.
              </Note>
            )}
            {stored.waitingFor.length > 0 && (
              <Note>Its newest matches are waiting for the live tags of {stored.waitingFor.join(', ')}.</Note>
            )}
            {stored.broadcasting && (
              <Note>It is still telling of those who were present. A pause or a deletion ends that.</Note>
            )}
            {stored.stalled && (
              <Note tone="warn">Its source is stalled, so no timer fires until events come again.</Note>
            )}
            {counts.held > 0 && (
              <Note tone="warn">
                Matches are being held, and go out in order once your quota and your topic allow.
              </Note>
            )}
            <Card>
              <Values
                as="stats"
                of={Object.fromEntries(
                  Object.entries(counts).map(([name, value]) => [sentence(name), count(value)]),
                )}
              />
            </Card>
            <Tabs
              of={Object.fromEntries(
                [...TABS].map(([path, [label]]) => [label, `/subscriptions/${id}${path && `/${path}`}`]),
              )}
            />
            {View && <View {...stored} />}
          </Page>
        );
      }}
    </Loaded>
  );
}
