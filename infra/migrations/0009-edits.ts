// A nonce goes into its item's ETag. It tells the item from a deleted namesake, where no serial lasts as long as the
// item does. Where the body holds secrets, it is drawn again at each edit, and stands in for the body.
export const editTables = `
  ALTER TABLE sources ADD nonce uuid NOT NULL DEFAULT gen_random_uuid();
  ALTER TABLE scenarios ADD nonce uuid NOT NULL DEFAULT gen_random_uuid();
  ALTER TABLE live_tags ADD nonce uuid NOT NULL DEFAULT gen_random_uuid();
  ALTER TABLE delivery_topics ADD nonce uuid NOT NULL DEFAULT gen_random_uuid();
  ALTER TABLE admins ADD nonce uuid NOT NULL DEFAULT gen_random_uuid();
  ALTER TABLE alert_receivers ADD nonce uuid NOT NULL DEFAULT gen_random_uuid();

  -- A row whose hash is empty stands for every token of its holder that expires no later than it does.
  CREATE TABLE revoked_tokens (
    holder text,
    token_hash text,
    expires_at_seconds double precision NOT NULL,
    PRIMARY KEY (holder, token_hash)
  );
  CREATE INDEX ON revoked_tokens (expires_at_seconds);
`;
