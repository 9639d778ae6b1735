import { type ReactNode, useEffect, useState } from 'react';
import { send } from '../api/client.ts';
import { sentence } from '../ui/format.tsx';
import { Badge, Card, Note } from '../ui/page.tsx';
import { type Match, MatchTable } from './match-table.tsx';

const MAX_KEPT = 100;
const RECENT_RECORDS = 200;
const DRAW_INTERVAL_MS = 250;
const RECONNECT_MS = 2000;

/** `EventSource` cannot send a token. Weir's events have one line each of `id` and `data`. */
async function* eventsOf({ body }: Response): AsyncIterable<{ id: string; data: string }> {
  const reader = (body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split('\n\n');
    rest = blocks.pop() ?? '';
    for (const block of blocks) {
      const [, id, data] = /^id: ([^\n]*)\ndata: (.*)$/s.exec(block) ?? [];
      if (data) yield { id, data };
    }
  }
}

function useMatches(id: string): { matches: Match[]; error: Error | undefined } {
  const [matches, setMatches] = useState<Match[]>([]);
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    const arrived: Match[] = [];
    const headers: Record<string, string> = {};
    async function listen(): Promise<void> {
      const response = await send(
        'GET /v1/subscriptions/{id}/matches',
        { params: { id }, query: { recent: RECENT_RECORDS } },
        { signal, headers },
      );
      setError(undefined);
      for await (const event of eventsOf(response)) {
        headers['last-event-id'] = event.id;
        arrived.push(JSON.parse(event.data));
      }
    }
    async function keepListening(): Promise<void> {
      while (!signal.aborted) {
        await listen().catch(setError);
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }
    void keepListening();
    const timer = setInterval(() => {
      const news = arrived.splice(0).reverse();
      const newest = (all: Match[]): Match[] =>
        [...new Map(all.map((match) => [match.id, match])).values()]
          .sort((a, b) => b.time.localeCompare(a.time))
          .slice(0, MAX_KEPT);
      if (news.length > 0) setMatches((old) => newest([...news, ...old]));
    }, DRAW_INTERVAL_MS);
    return () => {
      stop.abort();
      clearInterval(timer);
    };
  }, [id]);
  return { matches, error };
}

export function LiveMatches({ id }: { id: string }): ReactNode {
  const { matches, error } = useMatches(id);
  const [frozen, setFrozen] = useState<Match[]>();
  const actions = (
    <>
      <Badge of={error ? 'reconnecting' : frozen ? 'frozen' : 'live'} />
      <button type="button" onClick={() => setFrozen(frozen ? undefined : matches)}>
        {frozen ? 'Follow' : 'Freeze'}
      </button>
    </>
  );
  return (
    <Card title="Latest matches" actions={actions}>
      {error && <Note tone="warn">{sentence(error.message)}. Trying again.</Note>}
      <MatchTable matches={frozen ?? matches} empty="Waiting for a match." />
    </Card>
  );
}
