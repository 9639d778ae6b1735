import type { ReactNode } from 'react';
import type { Answer } from '../api/client.ts';
import { Time } from '../ui/format.tsx';
import { Note } from '../ui/page.tsx';

/** What a subscription has missed in stops, and what is being done about it. */
export function MissedNotes({
  stopped,
  backfill,
  gaps = [],
}: Answer<'GET /v1/subscriptions/{id}'>): ReactNode {
  return (
    <>
      {stopped && (
        <Note tone="warn">
          It has been stopped since <Time of={stopped.since} />: {stopped.reason}. It resumes by itself, and
          then gets what it missed.
        </Note>
      )}
      {backfill && !stopped && (
        <Note>
          It is getting what it missed from <Time of={backfill.from} />{' '}
          {backfill.to ? (
            <>
              to <Time of={backfill.to} />
            </>
          ) : (
            'on'
          )}
          , and is {Math.floor(100 * backfill.progress)}% done.
          {backfill.waitsBecause && ` The rest waits, as ${backfill.waitsBecause}.`}
        </Note>
      )}
      {gaps.map(({ from, to, cause, reason }) => (
        <Note key={cause + from} tone="warn">
          It may lack matches from <Time of={from} /> to <Time of={to} />: {reason}.
        </Note>
      ))}
    </>
  );
}
