/**
 * Stored tags, lists, opt-outs, state and pseudonyms are keyed by subjects as their sources spelled them, so each
 * source with a country code keeps that spelling. Bodies are edited as text, since jsonb would reorder their keys.
 */
export const phoneSpelling = `
  WITH marked AS (
    UPDATE sources SET body = ('{"phoneSpelling":"exact",' || substr(body::text, 2))::json
    WHERE body::text ~ '"countryCode":"[0-9]+"'
    RETURNING *
  ), counter AS (
    UPDATE config_counter SET last_change = last_change + (SELECT count(*) FROM marked) RETURNING last_change
  )
  INSERT INTO outbox (number, kind, key, value)
  SELECT last_change - count(*) OVER () + row_number() OVER (ORDER BY id), 'source', id, json_build_object(
    'serial', serial, 'body', body, 'startOffsets', start_offsets, 'moves', moves,
    'resentBeforeOffset', resent_before_offset)
  FROM marked, counter ORDER BY 1;
`;
