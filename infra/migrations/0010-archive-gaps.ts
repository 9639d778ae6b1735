export const archiveGaps = `
  -- The archive lacks some matches before this time: a source's, which have aged out, or a topic's, which Kafka
  -- dropped before they were read.
  CREATE TABLE archive_match_gaps (
    source_serial bigint UNIQUE,
    topic text UNIQUE,
    before_ms bigint NOT NULL,
    CHECK ((source_serial IS NULL) <> (topic IS NULL))
  );
  INSERT INTO archive_match_gaps (source_serial, before_ms) SELECT source_serial, before_ms FROM archive_gaps;

  -- Where nothing was judged, there is no agreement.
  CREATE FUNCTION pg_temp.with_honest_agreement(tally jsonb) RETURNS jsonb LANGUAGE sql AS $$
    SELECT CASE WHEN tally @> '{"agreed": 0, "missing": 0, "extra": 0}' THEN tally || '{"agreement": null}' ELSE tally END $$;
  UPDATE inquiries SET result = pg_temp.with_honest_agreement(result::jsonb) || jsonb_build_object('subscriptions', (
    SELECT coalesce(jsonb_agg(pg_temp.with_honest_agreement(tally) ORDER BY rank), '[]')
    FROM jsonb_array_elements(result::jsonb -> 'subscriptions') WITH ORDINALITY AS listed (tally, rank)))
  WHERE kind = 'reconciliation' AND state = 'succeeded';
  DROP FUNCTION pg_temp.with_honest_agreement;
`;
