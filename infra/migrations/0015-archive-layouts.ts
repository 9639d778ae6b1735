export const archiveLayouts = `
  -- A shard's number has a meaning only with the count of its layout.
  ALTER TABLE archive_switches ADD shard_count integer;
  UPDATE archive_switches SET shard_count = (SELECT first_shard_count FROM cluster);
  ALTER TABLE archive_switches DROP CONSTRAINT archive_switches_pkey, ADD PRIMARY KEY (shard_count, shard, config_number);
`;
