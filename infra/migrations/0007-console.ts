export const consoleTables = `
  ALTER TABLE cluster ADD map_tiles json;
  ALTER TABLE cell_table ADD previous_file text REFERENCES stored_versions;

  CREATE TABLE sign_in_codes (
    code_hash text PRIMARY KEY,
    client_id text NOT NULL,
    -- Of the secret that it was given for, so that it ends when that secret does.
    secret_hash text NOT NULL,
    expires_at timestamptz NOT NULL
  );
`;
