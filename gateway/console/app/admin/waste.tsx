import type { ReactNode } from 'react';
import type { Answer } from '../api/client.ts';
import { useApi } from '../api/hooks.ts';
import { bytes, count } from '../ui/format.tsx';
import { Card, Loaded, Page, Values } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

function findingsOf(waste: Answer<'GET /v1/reports/waste'>): [name: string, why: string][] {
  const each = (names: string[], why: string): [string, string][] => names.map((name) => [name, why]);
  return [
    ...waste.unreadTopics.map(({ topic, records }): [string, string] => [
      topic,
      `A topic with ${count(records)} matches and no consumer group`,
    ]),
    ...each(waste.unusedTopics, 'A topic that no subscription writes to'),
    ...each(waste.unusedSources, 'A source that no subscription needs'),
    ...each(waste.unusedTags, 'A tag that nothing reads'),
    ...each(waste.emptyTagSets, 'A tag set with no subject'),
    ...each(waste.emptyAudiences, 'An audience with no subject'),
    ...each(
      waste.neverMatched.map(({ subscriber, id }) => `${subscriber}/${id}`),
      'A subscription that has never matched',
    ),
  ];
}

export function Waste(): ReactNode {
  const files = (of: { files: number; bytes: number }): ReactNode => (
    <>
      {count(of.files)} <small>{bytes(of.bytes)}</small>
    </>
  );
  return (
    <Page title="Waste" about="What costs something and serves nobody">
      <Loaded query={useApi('GET /v1/reports/waste')}>
        {(waste) => (
          <>
            <Card>
              <Values
                as="stats"
                of={{
                  'Archive files': files(waste.archive.all),
                  'Under 1 MiB': files(waste.archive.small),
                  'Untouched for a day': files(waste.archive.cold),
                }}
              />
            </Card>
            <Card>
              <Table
                rows={findingsOf(waste)}
                empty="Nothing is wasted."
                searchIn={(row) => row.join(' ')}
                columns={{ name: ([name]) => name, why: ([, why]) => why }}
              />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}
