export const adminPauses = `
  -- A pause outlives its subscription, so that deleting that and creating it again does not lift it.
  CREATE TABLE admin_pauses (
    subscriber text COLLATE "C" REFERENCES subscribers ON DELETE CASCADE,
    id text COLLATE "C",
    pause json NOT NULL,
    PRIMARY KEY (subscriber, id)
  );
`;
