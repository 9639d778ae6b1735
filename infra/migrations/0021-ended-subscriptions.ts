/** The config did not tell an end from a pause, so an ended subscription would keep its fences in use for ever. */
export const endedSubscriptions = `
  WITH ended AS (
    SELECT * FROM subscriptions WHERE state = 'ended' AND cardinality(fences) > 0
  ), counter AS (
    UPDATE config_counter SET last_change = last_change + (SELECT count(*) FROM ended) RETURNING last_change
  )
  INSERT INTO outbox (number, kind, key, value)
  SELECT last_change - count(*) OVER () + row_number() OVER (ORDER BY serial), 'subscription', subscriber || '/' || id,
    json_build_object('serial', serial, 'subscriber', subscriber, 'id', id, 'body', body, 'topic', topic,
      'activation', NULL, 'hasEnded', true)
  FROM ended, counter ORDER BY 1;
`;
