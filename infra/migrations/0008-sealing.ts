// The values are sealed by the first gateway, which has the key. The new names stop a role of 0.1.0 that is still
// running, which would otherwise take the sealed text for the key itself.
export const sealedColumns = `
  ALTER TABLE subscribers RENAME secret TO sealed_secret;
  ALTER TABLE cluster RENAME audit_key TO sealed_audit_key;
`;
