import { z } from 'zod';
import { cellOptions } from '../../gateway/cells/load-options.ts';
import { fileQuery } from '../../gateway/jobs/upload-query.ts';
import { tableOptions } from '../../gateway/tag-sets/load-options.ts';
import { TableFlags } from './table-flags.ts';

export const TAG_FLAGS = new TableFlags(tableOptions, 'tag-');
export const CELL_FLAGS = new TableFlags(cellOptions, 'cell-', { cell: 'key' });
export const EVENT_FLAGS = new TableFlags(z.strictObject(fileQuery), 'event-');
