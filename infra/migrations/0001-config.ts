// Users' documents are `json`, which is stored as written: `jsonb` reorders keys and refuses \u0000.
// Ids sort by bytes, so that paging does not depend on the server's locale.
export const configTables = `
  CREATE TABLE cluster (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    shard_count integer NOT NULL CHECK (shard_count > 0)
  );

  CREATE TABLE config_counter (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    last_change bigint NOT NULL DEFAULT 0,
    last_serial bigint NOT NULL DEFAULT 0
  );
  INSERT INTO config_counter DEFAULT VALUES;

  CREATE TABLE outbox (
    number bigint PRIMARY KEY,
    kind text NOT NULL,
    key text NOT NULL,
    value json
  );
  CREATE INDEX ON outbox (kind, key, number);
  CREATE PUBLICATION weir_outbox FOR TABLE outbox WITH (publish = 'insert');

  CREATE TABLE sources (
    id text COLLATE "C" PRIMARY KEY,
    serial bigint NOT NULL,
    body json NOT NULL,
    start_offsets json NOT NULL
  );

  CREATE TABLE scenarios (
    id text COLLATE "C" PRIMARY KEY,
    serial bigint NOT NULL,
    source text COLLATE "C" NOT NULL REFERENCES sources,
    body json NOT NULL
  );

  -- A deleted subscriber keeps its row, so that its id is never reused.
  CREATE TABLE subscribers (
    id text COLLATE "C" PRIMARY KEY,
    state text NOT NULL CHECK (state IN ('active', 'deleting', 'deleted')),
    secret text NOT NULL,
    client_secret_hash text NOT NULL,
    grants json NOT NULL,
    quotas json NOT NULL
  );

  CREATE TABLE delivery_topics (
    name text COLLATE "C" PRIMARY KEY,
    subscriber text COLLATE "C" NOT NULL REFERENCES subscribers,
    state text NOT NULL CHECK (state IN ('creating', 'ready', 'deleting'))
  );
  CREATE INDEX ON delivery_topics (subscriber);

  CREATE TABLE fences (
    subscriber text COLLATE "C" REFERENCES subscribers,
    id text COLLATE "C",
    serial bigint NOT NULL,
    body json NOT NULL,
    area json NOT NULL,
    -- Why its owner's grants no longer allow it, if they do not.
    refusal text,
    PRIMARY KEY (subscriber, id)
  );

  CREATE TABLE subscriptions (
    subscriber text COLLATE "C" REFERENCES subscribers,
    id text COLLATE "C",
    serial bigint NOT NULL UNIQUE,
    scenario text COLLATE "C" NOT NULL REFERENCES scenarios,
    fences text[] NOT NULL,
    topic text COLLATE "C" NOT NULL REFERENCES delivery_topics,
    body json NOT NULL,
    state text NOT NULL CHECK (state IN ('running', 'paused', 'ended')),
    reason json,
    activation bigint CHECK ((activation IS NOT NULL) = (state = 'running')),
    activation_change bigint NOT NULL,
    ends_at_ms bigint,
    -- Whether its end was still to come, by the wall clock, when it was set.
    ends_in_future boolean NOT NULL,
    PRIMARY KEY (subscriber, id)
  );
  CREATE INDEX ON subscriptions (scenario, state, ends_at_ms);
  CREATE INDEX ON subscriptions (topic);
`;
