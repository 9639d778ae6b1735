export const editTables = '';
