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
    loaded_at timestamptz NOT NULL DEFAULT now()
  );

  CREATE TABLE cell_table (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    file text NOT NULL REFERENCES stored_versions
  );
`;
