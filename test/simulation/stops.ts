import { shardOf, toSubjectKey } from '../../shared/subject.ts';

const isDeleted = ({ changes }, serial) => {
  const { key } = changes.find(({ kind, value }) => kind === 'subscription' && value?.serial === serial);
  return (
    changes.findLast((change) => change.kind === 'subscription' && change.key === key).value?.serial !==
    serial
  );
};

export const isPausedAfter = ({ changes }, serial, configNumber) =>
  changes.some(
    ({ kind, number, value }) =>
      kind === 'subscription' && number > configNumber && value?.serial === serial && !value.activation,
  );

/**
 * Whether a match may be missing: its subject's shard reports a stop that covers it, so that the archiver would make
 * it. No event is late here, so a match's turn is its time. A stop goes with its subscription, which is owed nothing.
 * A broadcast also ends with a pause.
 */
export function isExcused({ relay, fleet }, match) {
  const { subscriptionSerial: serial, subject, timeMs, isAnnouncement, configNumber } = match;
  if (isAnnouncement) return isDeleted(relay, serial) || isPausedAfter(relay, serial, configNumber);
  if (!fleet.stopCauses.has(serial)) return false;
  const own = relay.status
    .stops(serial)
    .find(({ shard }) => shard.index === shardOf(toSubjectKey(subject), shard.shardCount));
  const isCovered = own?.stops.some(({ fromMs, toMs }) => fromMs <= timeMs && timeMs <= (toMs ?? Infinity));
  return isCovered || isDeleted(relay, serial);
}

export function lastingStops({ relay, fleet }) {
  return [...fleet.stopCauses.keys()]
    .filter((serial) => !isDeleted(relay, serial))
    .flatMap((serial) => relay.status.stops(serial).flatMap(({ stops }) => stops))
    .filter(({ toMs }) => toMs === null);
}

export function countStops({ fleet }) {
  const causes = [...fleet.stopCauses.values()].flatMap((each) => [...each]);
  const countOf = (...wanted) => causes.filter((cause) => wanted.includes(cause)).length;
  return {
    stopsForHeld: countOf('held'),
    stopsForRate: countOf('rate'),
    stopsForChanges: countOf('suspended', 'paused', 'deleted'),
  };
}
