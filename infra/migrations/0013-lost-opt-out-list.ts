export const lostOptOutList = `
  -- A recovery found that the newest opt-out list is not in storage, and none has been uploaded since.
  ALTER TABLE cluster ADD is_opt_out_list_lost boolean NOT NULL DEFAULT false;
`;
