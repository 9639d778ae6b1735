import { Gauge } from 'prom-client';
import { counter, histogram } from '../shared/runtime/metrics.ts';

export const archivedRows = counter('archived_rows', 'Rows written to the archive', 'table');

export const inquirySeconds = histogram('inquiry', 'Time to answer from the archive', 'kind');

export const inquiriesPutBack = counter('inquiries_put_back', 'Attempts stopped, to be made again', 'reason');

export const archiverMemoryBytes = new Gauge({
  name: 'weir_archiver_memory_bytes',
  help: 'Resident memory of the archiver and of its answering processes',
});
