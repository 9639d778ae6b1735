export const cellColumns = '';
