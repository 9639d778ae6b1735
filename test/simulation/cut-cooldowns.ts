/**
 * A pause cuts a broadcast short, and what was never sent starts no cooldown. A shard that makes each broadcast whole
 * cannot show that. So it runs such subscriptions with no cooldown, and theirs is worked out here.
 */
import { isExcused, isPausedAfter } from './stops.ts';

/** By serial, of the subscriptions that have one and were ever paused. */
function cooldownsMsOf(relay) {
  const subscriptions = relay.changes.flatMap(({ kind, value }) => (kind === 'subscription' && value) || []);
  return new Map(
    subscriptions
      .filter(({ serial, body }) => body.cooldownSeconds > 0 && isPausedAfter(relay, serial, 0))
      .map(({ serial, body }) => [serial, 1000 * body.cooldownSeconds]),
  );
}

export function changesWithoutThoseCooldowns(relay) {
  const cooldownsMs = cooldownsMsOf(relay);
  return relay.changes.map((change) => {
    const { kind, value } = change;
    if (kind !== 'subscription' || !cooldownsMs.has(value?.serial)) return change;
    return { ...change, value: { ...value, body: { ...value.body, cooldownSeconds: 0 } } };
  });
}

/** `matches` are in each subject's order, and `delivered` is a set of texts. */
export function underThoseCooldowns(run, matches, delivered) {
  const cooldownsMs = cooldownsMsOf(run.relay);
  const endsMs = new Map();
  return matches.filter((match) => {
    const { subscriptionSerial: serial, subject, timeMs, text, isAnnouncement } = match;
    if (!cooldownsMs.has(serial)) return true;
    if (timeMs < endsMs.get(`${serial} ${subject}`)) return false;
    const isCut = isAnnouncement && !delivered.has(text) && isExcused(run, match);
    if (!isCut) endsMs.set(`${serial} ${subject}`, timeMs + cooldownsMs.get(serial));
    return true;
  });
}
