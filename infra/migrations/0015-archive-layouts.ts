export const archiveLayouts = `
  -- A shard's number has a meaning only with the count of its layout.
  ALTER TABLE archive_switches ADD shard_count integer;
  UPDATE archive_switches SET shard_count = (SELECT first_shard_count FROM cluster);
  ALTER TABLE archive_switches DROP CONSTRAINT archive_switches_pkey, ADD PRIMARY KEY (shard_count, shard, config_number);

  -- How far the other sources' matches had gone on without a stalled one.
  CREATE TABLE archive_stalls (
    shard_count integer NOT NULL,
    shard integer NOT NULL,
    source_serial bigint NOT NULL,
    clocks json NOT NULL,
    under_config bigint NOT NULL,
    late_events_seen text NOT NULL CHECK (late_events_seen IN ('none', 'some', 'all')),
    archived_at timestamptz NOT NULL DEFAULT now()
  );
  CREATE INDEX ON archive_stalls (shard_count, shard, source_serial);
  CREATE INDEX ON archive_stalls (archived_at);
`;
