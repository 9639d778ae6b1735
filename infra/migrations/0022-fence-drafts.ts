export const fenceDrafts = `
  -- A fence's draft has no owner until just before its transaction commits.
  ALTER TABLE fences ALTER CONSTRAINT fences_subscriber_fkey DEFERRABLE INITIALLY DEFERRED;

  -- Its change has no number until then either. The relay wants only numbers, so it follows the counter.
  ALTER PUBLICATION weir_outbox SET TABLE config_counter;
  ALTER PUBLICATION weir_outbox SET (publish = 'update');
`;
