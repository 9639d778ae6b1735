import { type ReactNode, useState } from 'react';
import { type Answer, call } from '../api/client.ts';
import { useAction } from '../api/hooks.ts';
import { Form, Text } from '../ui/form.tsx';
import { pairs, sentence, TIME_ZONE, Time } from '../ui/format.tsx';
import { Badge, Card, Note, Values } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

function Explanation({ of }: { of: Answer<'GET /v1/subscriptions/{id}/explain'> }): ReactNode {
  const { decision, lastEvent, visits, timers } = of;
  const place =
    lastEvent?.cell ?? (lastEvent?.lon === undefined ? undefined : `${lastEvent.lon}, ${lastEvent.lat}`);
  return (
    <Card title="What decided" actions={<Badge of={decision.step} />}>
      <Note tone={decision.step === 'delivered' ? 'good' : undefined}>{sentence(decision.message)}.</Note>
      {of.archivedFrom && (
        <Note tone="warn">
          The archive lacks events from before <Time of={of.archivedFrom} />, which may have mattered.
        </Note>
      )}
      {lastEvent && (
        <Values
          as="facts"
          of={{
            'As of': <Time of={of.at} />,
            'Last event': (
              <>
                <Time of={lastEvent.time} /> {place && `at ${place}`}{' '}
                <span className="muted">{pairs(lastEvent.fields)}</span>
              </>
            ),
            Visits:
              visits.length === 0
                ? 'None open'
                : visits.map(({ fence, enteredAt }) => (
                    <p key={fence}>
                      {fence}, since <Time of={enteredAt} />
                    </p>
                  )),
            Timers:
              timers.length === 0
                ? 'None'
                : timers.map(({ kind, fence, dueAt }) => (
                    <p key={`${kind} ${fence}`}>
                      {kind} {fence}, due <Time of={dueAt} />
                    </p>
                  )),
            Tags: pairs(of.tags) || 'None read',
            ...(of.tagVersions.length > 0 && {
              'Tag sets': of.tagVersions.map(({ set, version }) => `${set}, version ${version}`).join('; '),
            }),
          }}
        />
      )}
      {(lastEvent || of.firings.length > 0) && (
        <Table
          rows={of.firings.toReversed()}
          empty="The scenario has not fired for this subject."
          columns={{
            fired: ({ time }) => <Time of={time} />,
            outcome: (firing) => <Badge of={firing.decision.step} />,
            why: (firing) => sentence(firing.decision.message),
            'tags then': ({ tags }) =>
              Object.entries(tags)
                .map(([tag, value]) => `${tag}: ${value}`)
                .join('; '),
          }}
        />
      )}
    </Card>
  );
}

/** A subscriber gives its `subscription`; an admin gives the `subscriber`. The subject stays out of the URL. */
export function Explain({
  subscription,
  subscriber,
}: {
  subscription?: string;
  subscriber?: string;
}): ReactNode {
  const [id, setId] = useState(subscription ?? '');
  const [subject, setSubject] = useState('');
  const [at, setAt] = useState('');
  const action = useAction(() =>
    call('GET /v1/subscriptions/{id}/explain', {
      params: { id },
      query: { subject, subscriber, at: at && new Date(at).toISOString() },
    }),
  );
  return (
    <>
      <Card title="Why did a subject match, or not?">
        <Form action={action} submit="Explain">
          <div className="fields">
            {!subscription && <Text label="Subscription" required value={id} onChange={setId} />}
            <Text
              label="Subject"
              path="subject"
              hint="Each look-up is audited"
              required
              autoComplete="off"
              value={subject}
              onChange={setSubject}
            />
            <Text
              label="At"
              path="at"
              type="datetime-local"
              hint={`In ${TIME_ZONE}. Empty for now`}
              value={at}
              onChange={setAt}
            />
          </div>
        </Form>
      </Card>
      {action.data && <Explanation of={action.data} />}
    </>
  );
}
