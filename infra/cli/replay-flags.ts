import { z } from 'zod';
import { cellOptions } from '../../gateway/feeds/cells/load-options.ts';
import { tableOptions } from '../../gateway/feeds/tag-sets/load-options.ts';
import { fileQuery } from '../../gateway/sync/jobs/upload-query.ts';
import { TableFlags } from './table-flags.ts';

export const TAG_FLAGS = new TableFlags(tableOptions, 'tag-');
export const CELL_FLAGS = new TableFlags(cellOptions, 'cell-', { cell: 'key' });
export const EVENT_FLAGS = new TableFlags(z.strictObject(fileQuery), 'event-');
