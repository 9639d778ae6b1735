/** The config did not tell of a suspension, so the matchers would go on working for one that 0.1.0 had suspended. */
export const suspensions = `
  WITH untold AS (
    SELECT key, value::text FROM (
      SELECT DISTINCT ON (key) key, value FROM outbox
      WHERE kind = 'subscriber' AND key IN (SELECT id FROM subscribers WHERE suspended AND state = 'active')
      ORDER BY key, number DESC
    ) AS latest WHERE value::text NOT LIKE '%,"suspended":true}'
  ), counter AS (
    UPDATE config_counter SET last_change = last_change + (SELECT count(*) FROM untold) RETURNING last_change
  )
  INSERT INTO outbox (number, kind, key, value)
  SELECT last_change - count(*) OVER () + row_number() OVER (ORDER BY key), 'subscriber', key,
    (left(value, -1) || ',"suspended":true}')::json
  FROM untold, counter ORDER BY 1;
`;
