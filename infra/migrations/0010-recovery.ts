export const recoveryTables = '';
