import type { ReactNode } from 'react';
import type { Answer } from './api/client.ts';
import { count } from './ui/format.tsx';
import { Values } from './ui/page.tsx';

export type Quota = keyof Answer<'GET /v1/usage'>;

export const QUOTAS = {
  matchesPerDay: 'Matches a day',
  matchesPerSecond: 'Matches a second',
  subscriptions: 'Subscriptions',
  fences: 'Fences',
  fenceCover: 'Times over the cells',
  fenceOverlap: 'Most over one spot',
  fenceUses: 'Uses of fences',
  fenceVertices: 'Vertices',
  filterBytes: 'Bytes of filters',
  unindexedTests: 'Tests for each event',
  cooldownCover: 'Cooldowns for each subject',
  broadcastCover: 'Broadcasts for each subject',
  audiences: 'Audiences',
  audienceMembers: 'Listed subjects',
  topics: 'Topics',
  requestsPerMinute: 'Requests a minute',
} as const satisfies Record<Quota, string>;

function Use({ label, used, limit }: { label: string; used: number; limit: number | null }): ReactNode {
  return (
    <>
      {Number.isInteger(used) ? count(used) : used.toFixed(2)}{' '}
      <small>{limit === null ? 'no limit' : `of ${count(limit)}`}</small>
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
