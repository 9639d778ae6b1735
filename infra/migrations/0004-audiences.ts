export const audienceTables = `
  -- Whose job it is. Null for an admin's.
  ALTER TABLE jobs ADD COLUMN subscriber text
    GENERATED ALWAYS AS (CASE WHEN kind = 'audience' THEN split_part(target, '/', 1) END) STORED;
  CREATE INDEX ON jobs (subscriber, serial);

  CREATE TABLE audiences (
    subscriber text COLLATE "C" REFERENCES subscribers,
    id text COLLATE "C",
    serial bigint NOT NULL UNIQUE,
    body json,
    directory text REFERENCES stored_versions CHECK ((directory IS NULL) = (body IS NOT NULL)),
    listed bigint CHECK ((listed IS NULL) = (directory IS NULL)),
    -- Its last count, and the config number that it was made at.
    tally json,
    tally_change bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (subscriber, id)
  );

  -- Lists of members that someone has asked for. A row comes before its file, and goes after it.
  CREATE TABLE audience_exports (
    basis text PRIMARY KEY,
    state text NOT NULL DEFAULT 'wanted' CHECK (state IN ('wanted', 'ready', 'expired')),
    asked_at timestamptz NOT NULL DEFAULT now()
  );

  CREATE TABLE audience_lease (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    holder text NOT NULL DEFAULT '',
    until timestamptz NOT NULL DEFAULT '-infinity'
  );
  INSERT INTO audience_lease DEFAULT VALUES;

  CREATE TABLE live_tags (
    name text COLLATE "C" PRIMARY KEY,
    serial bigint NOT NULL UNIQUE,
    source text COLLATE "C" NOT NULL REFERENCES sources,
    type text NOT NULL,
    body json NOT NULL,
    -- The change that began its state, and a time that no shard's clock had passed when it got that change.
    first_change bigint NOT NULL,
    started_by_ms bigint,
    history json
  );
`;
