import type { ReactNode } from 'react';
import type { Answer } from './api/client.ts';
import { count } from './ui/format.tsx';
import { Values } from './ui/page.tsx';

export const QUOTAS = {
  matchesPerDay: 'Matches a day',
  subscriptions: 'Subscriptions',
  fences: 'Fences',
  audiences: 'Audiences',
  topics: 'Topics',
  requestsPerMinute: 'Requests a minute',
} as const;
export type Quota = keyof typeof QUOTAS;

function Use({ label, used, limit }: { label: string; used: number; limit: number | null }): ReactNode {
  return (
    <>
      {count(used)} <small>{limit === null ? 'no limit' : `of ${count(limit)}`}</small>
      {limit !== null && <progress aria-label={label} value={limit ? used : 1} max={limit || 1} />}
    </>
  );
}

export function Usage({ of }: { of: Answer<'GET /v1/usage'> }): ReactNode {
  const entries = Object.entries(QUOTAS).map(([quota, label]) => [
    label,
    <Use key={quota} label={label} {...of[quota as Quota]} />,
  ]);
  return <Values as="stats" of={Object.fromEntries(entries)} />;
}
