import type { Explanation } from '../../shared/inquiries/answers.ts';
import { adminAccess, subscriberAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';

export interface ExplainOptions extends AccessOptions {
  subscriber?: string;
  at?: string;
  json?: boolean;
}

function linesOf({
  at,
  decision,
  lastEvent,
  visits,
  timers,
  tags,
  tagVersions,
  firings,
  archivedFrom,
}: Explanation): string[] {
  const place =
    lastEvent?.cell ?? (lastEvent?.lon === undefined ? undefined : `${lastEvent.lon}, ${lastEvent.lat}`);
  const rows: Record<string, string[]> = {
    'As of': at ? [at] : [],
    'Last event': lastEvent
      ? [`${lastEvent.time}${place ? ` at ${place}` : ''} ${JSON.stringify(lastEvent.fields)}`]
      : [],
    Visits: visits.map(
      ({ fence, enteredAt, leftAt }) => `${fence} since ${enteredAt}${leftAt ? `, left ${leftAt}` : ''}`,
    ),
    Timers: timers.map(({ kind, fence, dueAt }) => `${kind}${fence ? ` in ${fence}` : ''} due ${dueAt}`),
    Tags: Object.keys(tags).length > 0 ? [JSON.stringify(tags)] : [],
    'Tag sets': tagVersions.map(({ set, version }) => `${set}, version ${version}`),
    Firings: firings.map(
      ({ time, tags, decision }) =>
        `${time} ${decision.step}: ${decision.message}${Object.keys(tags).length > 0 ? `, with ${JSON.stringify(tags)}` : ''}`,
    ),
    Archive: archivedFrom ? [`complete only from ${archivedFrom}`] : [],
  };
  const details = Object.entries(rows).flatMap(([label, values]) =>
    values.map((value, index) => `${(index === 0 ? label : '').padEnd(12)}${value}`),
  );
  return [`${decision.step}: ${decision.message}`, '', ...details];
}

export async function printExplanation(
  subscription: string,
  subject: string,
  options: ExplainOptions,
): Promise<void> {
  const { subscriber, at, json } = options;
  const api = subscriber ? adminAccess(options) : subscriberAccess(options).api;
  const query = new URLSearchParams({ subject, ...(subscriber && { subscriber }), ...(at && { at }) });
  const answer = await api.call<Explanation>(
    'GET',
    `/v1/subscriptions/${encodeURIComponent(subscription)}/explain?${query}`,
  );
  // An event's text must not steer the terminal.
  console.log(
    json
      ? JSON.stringify(answer)
      : linesOf(answer)
          .map((line) => line.replace(/\p{Cc}/gu, '\ufffd'))
          .join('\n'),
  );
}
