/**
 * What subscriptions cost the matchers without making a match, so that `matchesPerSecond` does not bound it: the tests
 * that the index cannot spare an event, and the cooldowns that a subject holds. Both follow how many of them one event
 * can reach. It reaches one on fences as often as those cover the cells, and of those that fix the same fields to one
 * value each, only the ones with its own values.
 */

/** We take a subject to show so many places, or values of a field, on each day for which its cooldowns are kept. */
const PLACES_A_DAY = 10;

const SHARE = `CASE cardinality(fences) WHEN 0 THEN 1
  ELSE (SELECT coalesce(sum(share), 0) FROM fences f WHERE f.subscriber = $1 AND f.id = ANY(s.fences)) END`;

const AUDIENCES_TESTS = `CASE cardinality(audiences) WHEN 0 THEN 0
  ELSE (SELECT coalesce(sum(a.unindexed_tests), 0) FROM audiences a WHERE a.subscriber = $1 AND a.id = ANY(s.audiences)) END`;

/** `ofValues` aggregates the subscriptions that fix the same values, and `ofFields` those results for the same fields. */
const sumOverFields = (subscriptions: string, ofValues: string, ofFields: string): string => `(
  SELECT ceil(coalesce(sum(amount), 0)) FROM (
    SELECT ${ofFields} AS amount FROM (
      SELECT scenario, fixed_fields, ${ofValues} FROM (${subscriptions} OFFSET 0) AS reached
      GROUP BY scenario, fixed_fields, fixed_values) AS by_values
    GROUP BY scenario, fixed_fields) AS by_fields)`;

export const UNINDEXED_TESTS = sumOverFields(
  `SELECT scenario, fixed_fields, fixed_values, tests * ${SHARE} AS tests FROM (
     SELECT scenario, fixed_fields, fixed_values, fences, unindexed_tests + ${AUDIENCES_TESTS} AS tests
     FROM subscriptions s WHERE subscriber = $1 AND state <> 'ended' OFFSET 0) AS s
   WHERE tests > 0`,
  'sum(tests) AS tests',
  'max(tests)',
);

/** An ended subscription keeps its cooldowns, since an edit may start it again. None has two for one subject. */
export const COOLDOWN_COVER = sumOverFields(
  `SELECT scenario, fixed_fields, fixed_values, ${PLACES_A_DAY} * cooldown_days * ${SHARE} AS meetings
   FROM subscriptions s WHERE subscriber = $1 AND cooldown_days > 0`,
  'sum(least(1, meetings)) AS held, sum(meetings) AS meetings',
  'least(sum(held), max(meetings))',
);

/** Many broadcasts on small fences cost more than a few with the same cover, and each is in line before other matches. */
const EXTRA_SHARE = 0.005;

/**
 * A broadcast judges everyone in its fences, whatever its filter. One that has finished or is paused counts too, since
 * a resumption or a change of its fence begins another, and may do so for all at once.
 */
export const BROADCAST_COVER = `(
  SELECT ceil(coalesce(sum(${SHARE} + ${EXTRA_SHARE} * least(1, cardinality(fences))), 0))
  FROM subscriptions s WHERE subscriber = $1 AND includes_present AND state <> 'ended')`;
