/** Event, change, threshold, total and absence. */

import { isDeepStrictEqual } from 'node:util';
import { READING_MS, SUMS_MS } from './expiry.ts';
import { holds, localTime, offer } from './gate.ts';
import { tagsAt } from './tags.ts';

const KEPT_PERIODS = 3;

const round = (number) => Number(number.toPrecision(15));

const subscriptionsTo = (world, scenario) =>
  world.active().filter(({ body }) => body.scenario === scenario.id);

/** NaN, which nothing is beyond, for a subject that lacks the tag. */
function limitOf(world, subscription, subject, timeMs) {
  const { value } = subscription.body.params;
  if (typeof value === 'number') return value;
  return round((tagsAt(world, subject, timeMs)[value.tag] ?? Number.NaN) * value.times);
}

const isBeyond = ({ direction }, value, limit) => (direction === 'above' ? value > limit : value < limit);

export function observe(world, scenario, event, isStale) {
  const { body, subjects } = scenario;
  const { subject, timeMs, fields } = event;
  if (isStale && body.kind !== 'event' && body.kind !== 'total') return;
  if (!holds(body.where, { event: fields })) return world.saw('not where');
  const value = body.field === undefined ? 1 : fields[body.field];
  if (value === undefined || value === null) return world.saw('no value');

  const kept = subjects.get(subject);
  const endMs = body.kind === 'total' ? kept?.newestMs + SUMS_MS : kept?.event.timeMs + READING_MS;
  const last = timeMs < endMs ? kept : undefined;
  const previous = last?.value === undefined ? {} : { previous: { [body.field]: last.value } };
  const fireIf = (test, details) => {
    for (const subscription of subscriptionsTo(world, scenario)) {
      if (test(() => limitOf(world, subscription, subject, timeMs))) {
        offer(world, subscription, subject, timeMs, { event: fields, ...details });
      }
    }
  };

  if (body.kind === 'event') fireIf(() => true, {});
  if (body.kind === 'absence') {
    // A twin of the last event begins no new silence.
    subjects.set(subject, { event, done: last?.event.timeMs === timeMs ? last.done : new Set() });
  }
  if (body.kind === 'change') {
    fireIf(() => (last ? !isDeepStrictEqual(last.value, value) : body.fireOnFirst), previous);
    subjects.set(subject, { value, event });
  }
  if (body.kind === 'threshold') {
    fireIf(
      (limit) => isBeyond(body, value, limit()) && !(last && isBeyond(body, last.value, limit())),
      previous,
    );
    subjects.set(subject, { value, event });
  }
  if (body.kind === 'total') {
    const period = localTime(timeMs, world.timeZone).slice(0, body.period === 'day' ? 10 : 7);
    const sums = last?.sums ?? new Map();
    subjects.set(subject, { sums, newestMs: Math.max(timeMs, last?.newestMs ?? 0) });
    const before = sums.get(period) ?? 0;
    const total = round(before + value);
    sums.set(period, total);
    if (sums.size > KEPT_PERIODS) sums.delete([...sums.keys()].sort()[0]);
    if (!sums.has(period)) return world.saw('forgotten period');
    fireIf((limit) => before < limit() && total >= limit(), { total });
  }
}

export function absenceTimers(world) {
  const timers = [];
  for (const subscription of world.active().filter((each) => world.kindOf(each) === 'absence')) {
    const { body, subjects } = world.scenarios.get(subscription.body.scenario);
    for (const [subject, { event, done }] of subjects) {
      const dueMs = event.timeMs + subscription.body.params.seconds * 1000;
      const run = () => {
        done.add(subscription);
        if (holds(body.where, { event: event.fields }))
          offer(world, subscription, subject, dueMs, { event: event.fields });
      };
      if (!done.has(subscription)) timers.push({ dueMs, rank: 1, run });
    }
  }
  return timers;
}

export function skipPastAbsences(world, subscription) {
  if (world.kindOf(subscription) !== 'absence') return;
  for (const { event, done } of world.scenarios.get(subscription.body.scenario).subjects.values()) {
    if (event.timeMs + subscription.body.params.seconds * 1000 < world.clockMs) done.add(subscription);
    else done.delete(subscription);
  }
}

export function announceCrossed(world, subscription, timeMs) {
  const { body, subjects } = world.scenarios.get(subscription.body.scenario);
  for (const [subject, { value, event }] of subjects) {
    if (timeMs >= event.timeMs + READING_MS) continue;
    if (!isBeyond(body, value, limitOf(world, subscription, subject, timeMs))) continue;
    if (!holds(body.where, { event: event.fields })) continue;
    world.saw('present threshold');
    offer(world, subscription, subject, timeMs, { event: event.fields });
  }
}
