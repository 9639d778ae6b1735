export const archiveLayouts = '';
