import { subscriptionBody } from '../../shared/model/subscription.ts';
import { randomScript } from './random-scripts.ts';
import { seeded } from './seeded.ts';

const MAX_EXACT_LATENESS_MS = 300_000;

/** A script in which some tags are the last values of a second source, and its steps merged with that source's. */
export function scriptOfTwo(seed, features) {
  const { below, pick, maybe } = seeded(seed + 1);
  const script = randomScript({ seed, length: 20 + below(70), ...features });
  let clockMs = 0;
  // Each event is a record of its own, so that the other source's steps can come anywhere.
  const apart = script.steps.map((step, offset) =>
    step.event ? { ...step, event: { ...step.event, offset } } : step,
  );
  const steps = apart.filter((step) => {
    clockMs = step.clockMs ?? clockMs;
    return step.type !== 'event' || step.event.timeMs >= clockMs - MAX_EXACT_LATENESS_MS;
  });
  const liveTags = pick([['quota'], ['segment'], ['quota', 'segment']]);
  // A tag's past is kept only while it has a reader, so one of them stays.
  const body = subscriptionBody.parse({ scenario: 'lasting', tags: liveTags });
  const opening = [
    { type: 'scenario', id: 'lasting', body: { source: 'feed', kind: 'event' } },
    { type: 'subscription', id: 'lasting', body },
  ];

  const subjects = steps.flatMap(({ event }) => event?.subject ?? []);
  const timesMs = steps.flatMap((step) => step.event?.timeMs ?? step.clockMs ?? []).sort((a, b) => a - b);
  const events = timesMs
    .map((timeMs) => timeMs - pick([0, 0, 1, 500]))
    .sort((a, b) => a - b)
    .map((timeMs, offset) => {
      const fields = { quota: maybe(0.7, pick([1, 2, 3])), segment: maybe(0.5, pick(['gold', 'tin'])) };
      return {
        subject: pick([...subjects, 'x']),
        timeMs,
        lane: 0,
        offset,
        fields: JSON.parse(JSON.stringify(fields)),
      };
    });
  const others = [
    ...events.flatMap((event) => [
      { type: 'event', event },
      { type: 'clock', clockMs: event.timeMs },
    ]),
    { type: 'clock', clockMs },
  ].map((step) => ({ ...step, isOther: true }));

  const merged = [...opening];
  const left = [[...steps], others];
  for (const longest = pick([3, 30, 300]); left.some(({ length }) => length > 0); )
    merged.push(...pick(left).splice(0, below(longest)));
  const { timeZone } = script;
  const other = { liveTags, events };
  return {
    alone: { timeZone, other, steps: [...opening, ...steps] },
    merged: { timeZone, other, steps: merged },
  };
}
