import type { ReactNode } from 'react';
import { pairs, Time } from '../ui/format.tsx';
import { Table } from '../ui/table.tsx';

const SHORT_SUBJECT_LENGTH = 16;

export interface Match {
  id: string;
  subject: string;
  time: string;
  data: { subscription: string; fence?: string; total?: number; event?: object; tags?: object };
}

export function MatchTable({ matches, empty }: { matches: readonly Match[]; empty: string }): ReactNode {
  return (
    <Table
      rows={matches}
      empty={empty}
      columns={{
        time: ({ time }) => <Time of={time} />,
        subject: ({ subject }) => (
          <code title={subject}>
            {subject.length > SHORT_SUBJECT_LENGTH ? `${subject.slice(0, 12)}…` : subject}
          </code>
        ),
        fence: ({ data }) => data.fence ?? '–',
        details: (match) => (
          <details>
            <summary>{pairs({ ...match.data.tags, ...match.data.event }) || 'The record'}</summary>
            <pre>{JSON.stringify(match, null, 2)}</pre>
          </details>
        ),
      }}
    />
  );
}
