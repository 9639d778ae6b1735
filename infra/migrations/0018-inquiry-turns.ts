export const inquiryTurns = `
  ALTER TABLE inquiries
    DROP CONSTRAINT inquiries_state_check,
    ADD CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    -- Since it came, or since its owner's last turn ended.
    ADD waiting_since timestamptz NOT NULL DEFAULT now(),
    ADD started_at timestamptz,
    ADD put_back_count integer NOT NULL DEFAULT 0,
    ADD longest_turn_ms bigint NOT NULL DEFAULT 0,
    -- Set by an erasure.
    ADD must_restart boolean NOT NULL DEFAULT false,
    -- Where the next attempt goes on.
    ADD progress json;
`;
