export const clusterGrowth = `
  ALTER TABLE cluster ADD first_shard_count integer;
  UPDATE cluster SET first_shard_count = shard_count;
  ALTER TABLE cluster ALTER first_shard_count SET NOT NULL;
  -- Set from a change of layout until the earlier layout's topics are gone.
  ALTER TABLE cluster ADD growth json;
`;
