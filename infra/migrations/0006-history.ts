export const historyAndMonitorTables = `
  -- Set by an archiver. Replaced config and table versions are kept as long as the events that they applied to.
  ALTER TABLE cluster ADD archive_days double precision;
  ALTER TABLE outbox ADD forgotten_at timestamptz;
  ALTER TABLE stored_versions ADD may_hold_erased boolean NOT NULL DEFAULT false;

  CREATE TABLE archive_positions (
    topic text,
    partition integer,
    next_offset bigint NOT NULL,
    state json NOT NULL,
    PRIMARY KEY (topic, partition)
  );

  CREATE TABLE archive_files (
    key text PRIMARY KEY,
    table_name text NOT NULL,
    source_serial bigint NOT NULL,
    hour integer NOT NULL,
    rows bigint NOT NULL,
    bytes bigint NOT NULL,
    state text NOT NULL DEFAULT 'draft' CHECK (state IN ('draft', 'live', 'retired')),
    archived_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now(),
    read_at timestamptz
  );
  CREATE INDEX ON archive_files (table_name, source_serial, hour);

  -- Where each source's clock stood when a shard took a config.
  CREATE TABLE archive_switches (
    shard integer,
    config_number bigint,
    clocks json NOT NULL,
    archived_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (shard, config_number)
  );

  -- The archive lacks some of a source's events before this time.
  CREATE TABLE archive_gaps (source_serial bigint PRIMARY KEY, before_ms bigint NOT NULL);

  CREATE TABLE delivery_totals (
    subscriber text COLLATE "C" PRIMARY KEY,
    records bigint NOT NULL,
    bytes bigint NOT NULL
  );

  CREATE TABLE inquiries (
    id text PRIMARY KEY,
    serial bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    kind text NOT NULL,
    subscriber text,
    params json NOT NULL,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'succeeded', 'failed')),
    attempt integer NOT NULL DEFAULT 0,
    awaits_archive boolean NOT NULL DEFAULT false,
    result json,
    error json,
    actor json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    heartbeat_at timestamptz,
    finished_at timestamptz
  );
  CREATE INDEX ON inquiries (serial) WHERE state IN ('queued', 'running');

  CREATE TABLE reconciliation_differences (
    reconciliation text REFERENCES inquiries ON DELETE CASCADE,
    number integer,
    -- Of the subject, so that erasing finds it.
    subject_hash text NOT NULL,
    difference json NOT NULL,
    PRIMARY KEY (reconciliation, number)
  );

  CREATE TABLE monitor (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    holder text NOT NULL DEFAULT '',
    until timestamptz NOT NULL DEFAULT '-infinity',
    reconciled_at timestamptz NOT NULL DEFAULT now()
  );
  INSERT INTO monitor DEFAULT VALUES;

  CREATE TABLE samples (
    at timestamptz PRIMARY KEY,
    is_kept_long boolean NOT NULL,
    figures json NOT NULL
  );

  CREATE TABLE alerts (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code text NOT NULL,
    target text NOT NULL,
    subscriber text,
    message text NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now(),
    resolved_at timestamptz
  );
  CREATE UNIQUE INDEX ON alerts (code, target) WHERE resolved_at IS NULL;

  CREATE TABLE alert_receivers (id text COLLATE "C" PRIMARY KEY, body json NOT NULL, last_error text);

  -- What a receiver has yet to be told.
  CREATE TABLE alert_notices (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    receiver text COLLATE "C" NOT NULL REFERENCES alert_receivers ON DELETE CASCADE,
    alert bigint NOT NULL REFERENCES alerts ON DELETE CASCADE,
    status text NOT NULL CHECK (status IN ('open', 'resolved'))
  );
`;
