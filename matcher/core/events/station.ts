import type { CellTable } from '../../../shared/cells/cell-table.ts';
import { TextPool } from './text-pool.ts';

/** A cell's id as events name it, which remembers where the last table that it was looked up in has it. */
export class Station {
  readonly id: string;
  private tableMark: object | null = null;
  /** In that table. */
  row = -1;

  constructor(id: string) {
    this.id = id;
  }

  /** -1 if the table lacks it. */
  rowIn(table: Pick<CellTable, 'identity' | 'indexOf'>): number {
    if (this.tableMark !== table.identity) {
      this.tableMark = table.identity;
      this.row = table.indexOf(this.id);
    }
    return this.row;
  }
}

export const STATIONS = new TextPool((id) => new Station(id), { entries: 3 * 2 ** 18, maxBytes: 60 });
