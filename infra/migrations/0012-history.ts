export const historyColumns = '';
