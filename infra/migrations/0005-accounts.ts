export const accountAndPrivacyTables = `
  ALTER TABLE cluster
    ADD quota_defaults json NOT NULL DEFAULT '{}',
    -- Keys the hashes that stand for subjects in the audit log.
    ADD audit_key text NOT NULL DEFAULT gen_random_uuid()::text || gen_random_uuid()::text;

  ALTER TABLE subscribers
    ADD suspended boolean NOT NULL DEFAULT false,
    -- How often its secrets have been rotated. The ones before work until overlap_until.
    ADD generation integer NOT NULL DEFAULT 0,
    ADD previous_secret_hash text,
    ADD overlap_until timestamptz,
    ADD oidc_subject text UNIQUE,
    -- Set if its Kafka account is managed elsewhere.
    ADD kafka_principal text UNIQUE,
    ADD fence_review json;

  -- Kafka principals that were a subscriber's, until the provisioner has taken their rights away.
  CREATE TABLE retiring_principals (
    subscriber text COLLATE "C" REFERENCES subscribers,
    principal text,
    until timestamptz NOT NULL,
    PRIMARY KEY (subscriber, principal)
  );

  CREATE TABLE admins (
    id text COLLATE "C" PRIMARY KEY,
    role text NOT NULL CHECK (role IN ('admin', 'reader')),
    client_secret_hash text NOT NULL,
    previous_secret_hash text,
    overlap_until timestamptz,
    oidc_subject text UNIQUE
  );

  CREATE TABLE opt_outs (subject text COLLATE "C" PRIMARY KEY);

  CREATE TABLE opt_out_list (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    directory text NOT NULL REFERENCES stored_versions,
    subjects bigint NOT NULL
  );

  ALTER TABLE jobs ADD actor json;

  CREATE TABLE audit (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor text NOT NULL,
    address text,
    action text NOT NULL,
    kind text NOT NULL,
    key text COLLATE "C" NOT NULL,
    subscriber text,
    before json,
    after json,
    subjects text[]
  );
  CREATE INDEX ON audit (kind, key, number);
  CREATE INDEX ON audit (actor, number);
  CREATE INDEX ON audit (subscriber, number);
  CREATE INDEX ON audit USING brin (at);
  CREATE INDEX ON audit USING gin (subjects) WHERE subjects IS NOT NULL;

  CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
  CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();
`;
