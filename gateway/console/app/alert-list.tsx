import type { ReactNode } from 'react';
import { LIVE, useApi } from './api/hooks.ts';
import { Time } from './ui/format.tsx';
import { Note } from './ui/page.tsx';

const MAX_SHOWN = 3;

export function OpenAlerts(): ReactNode {
  const { data } = useApi('GET /v1/alerts', { query: { status: 'open', limit: MAX_SHOWN } }, LIVE);
  return data?.items.map(({ id, message, advice, openedAt }) => (
    <Note key={id} tone="warn">
      <strong>{message}.</strong> {advice}{' '}
      <span className="muted">
        Since <Time of={openedAt} />
      </span>
    </Note>
  ));
}
