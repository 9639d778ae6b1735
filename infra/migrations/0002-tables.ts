export const tagAndCellTables = `
  CREATE TABLE jobs (
    id text PRIMARY KEY,
    serial bigint NOT NULL UNIQUE,
    kind text NOT NULL,
    target text NOT NULL,
    params json NOT NULL,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'applied', 'failed')),
    attempt integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    progress real NOT NULL DEFAULT 0,
    result json,
    error json CHECK ((error IS NOT NULL) = (state = 'failed')),
    change_number bigint CHECK ((change_number IS NOT NULL) = (state = 'applied')),
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    heartbeat_at timestamptz,
    finished_at timestamptz
  );
  CREATE INDEX ON jobs (kind, target, serial) WHERE state IN ('queued', 'running');

  CREATE TABLE stored_versions (
    key text PRIMARY KEY,
    job text NOT NULL,
    attempt integer NOT NULL,
    state text NOT NULL DEFAULT 'draft' CHECK (state IN ('draft', 'live', 'retired')),
    retired_by bigint CHECK ((retired_by IS NOT NULL) = (state = 'retired')),
    retired_at timestamptz
  );

  CREATE TABLE tag_sets (
    id text COLLATE "C" PRIMARY KEY,
    directory text NOT NULL REFERENCES stored_versions,
    tags json NOT NULL,
    subjects bigint NOT NULL,
    job text NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT now(),
    version integer NOT NULL DEFAULT 1,
    previous_version integer
  );

  CREATE TABLE tag_set_versions (
    tag_set text COLLATE "C" REFERENCES tag_sets ON DELETE CASCADE,
    version integer,
    directory text NOT NULL,
    tags json NOT NULL,
    subjects bigint NOT NULL,
    job text NOT NULL,
    mode text NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tag_set, version)
  );

  CREATE TABLE staged_tag_sets (
    job text,
    attempt integer,
    PRIMARY KEY (job, attempt)
  );

  CREATE TABLE tag_watches (
    tag_set text COLLATE "C" PRIMARY KEY,
    serial bigint NOT NULL UNIQUE,
    location text NOT NULL,
    every_seconds integer NOT NULL,
    body json NOT NULL,
    params json NOT NULL,
    next_look_at timestamptz NOT NULL DEFAULT now(),
    looked_at timestamptz,
    found json
  );

  CREATE TABLE tag_deliveries (
    tag_set text COLLATE "C",
    fingerprint text,
    name text NOT NULL,
    marked_at_ms double precision NOT NULL,
    job text NOT NULL,
    taken_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tag_set, fingerprint)
  );

  CREATE TABLE cell_table (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    file text NOT NULL REFERENCES stored_versions
  );
`;
