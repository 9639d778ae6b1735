export const recoveryMarks = `
  -- A recovery found that the newest opt-out list is not in storage, and none has been uploaded since.
  ALTER TABLE cluster ADD is_opt_out_list_lost boolean NOT NULL DEFAULT false;
  -- The relay found changes in Kafka that this database lacks, and no recovery has taken them over.
  ALTER TABLE cluster ADD is_behind_kafka boolean NOT NULL DEFAULT false;
  CREATE TABLE outdated_tags (name text PRIMARY KEY);
`;
