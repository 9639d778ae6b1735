export const backfillTables = `
  -- For each subscription and shard: the last stop that a backfill has taken over, and what backfills have made.
  CREATE TABLE stop_ledger (
    subscription bigint REFERENCES subscriptions (serial) ON DELETE CASCADE ON UPDATE CASCADE,
    shard_count integer,
    shard integer,
    last_number bigint NOT NULL DEFAULT 0,
    last_to_ms bigint NOT NULL DEFAULT 0,
    -- When a stop that a limit had caused was last taken over.
    limited_at timestamptz,
    delivered bigint NOT NULL DEFAULT 0,
    expired bigint NOT NULL DEFAULT 0,
    withheld bigint NOT NULL DEFAULT 0,
    -- When the expired and withheld matches were made.
    dropped_runs json NOT NULL DEFAULT '[]',
    PRIMARY KEY (subscription, shard_count, shard)
  );

  CREATE TABLE backfills (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subscription bigint NOT NULL REFERENCES subscriptions (serial) ON DELETE CASCADE ON UPDATE CASCADE,
    shard_count integer NOT NULL,
    shard integer NOT NULL,
    source_serial bigint NOT NULL,
    stretches jsonb NOT NULL,
    began_at_ms bigint,
    next_hash bigint NOT NULL DEFAULT 0,
    counted_ahead bigint NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    obstacle text
  );
  CREATE INDEX ON backfills (subscription);

  CREATE TABLE subscription_gaps (
    subscription bigint REFERENCES subscriptions (serial) ON DELETE CASCADE ON UPDATE CASCADE,
    cause text,
    stretches jsonb NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (subscription, cause)
  );
`;
