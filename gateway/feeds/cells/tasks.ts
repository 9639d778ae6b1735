/** It runs in a thread, as one fence can take seconds. */
import { isEmptied } from '../../../shared/cells/emptied-fences.ts';
import { type CellFile, tableIn } from './current-cell-table.ts';

function judgeEmptied(input: { area: string; onlyLists: boolean; old: CellFile; next: CellFile }): boolean {
  return isEmptied(JSON.parse(input.area), input.onlyLists, tableIn(input.old), tableIn(input.next));
}

export const TASKS = { url: import.meta.url, functions: { judgeEmptied } };
