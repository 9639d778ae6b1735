export const sealingTables = '';
