export const fenceFacts = `
  ALTER TABLE fences
    -- Of the body's text.
    ADD digest text,
    -- What its geometry gives with the cell table in the file that counted_by names, or '' for none. All are null
    -- until a gateway has worked them out.
    ADD counted_by text,
    ADD cell_count integer,
    ADD vertex_count integer,
    ADD footprint json,
    ADD warnings json,
    -- A digest of the grants and the cell table that its refusal, or the lack of one, rests on.
    ADD judged_by text;
  UPDATE fences SET digest = encode(sha256(convert_to(body::text, 'UTF8')), 'hex');
  ALTER TABLE fences ALTER digest SET NOT NULL;

  -- Tells a gateway whether large grants, which it has parsed before, are still the same.
  ALTER TABLE subscribers ADD grants_digest text GENERATED ALWAYS AS (md5(grants::text)) STORED;

  -- Compressing megabytes of coordinates takes several times as long as writing them.
  ALTER TABLE fences ALTER body SET STORAGE EXTERNAL, ALTER area SET STORAGE EXTERNAL;
  ALTER TABLE outbox ALTER value SET STORAGE EXTERNAL;
`;
