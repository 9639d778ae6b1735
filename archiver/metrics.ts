import { counter, histogram } from '../shared/runtime/metrics.ts';

export const archivedRows = counter('archived_rows', 'Rows written to the archive', 'table');

export const inquirySeconds = histogram('inquiry', 'Time to answer from the archive', 'kind');
