export const sourcePlaces = `
  ALTER TABLE sources
    ADD moves integer NOT NULL DEFAULT 0,
    -- No record with an earlier timestamp was left to read when it was created, or last moved.
    ADD since_ms bigint NOT NULL DEFAULT 0,
    ADD resent_before_offset bigint NOT NULL DEFAULT 0;
`;
