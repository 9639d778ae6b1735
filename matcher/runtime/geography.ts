import { CellTable } from '../../shared/cells/cell-table.ts';
import { CELL_TABLE_KEY } from '../../shared/config/change.ts';
import type { Store } from '../../shared/storage/store.ts';
import { Coverage } from '../core/rules/coverage.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';

/** A worker's shards are at most a few markers apart. One that is further behind builds its own. */
const VERSIONS_KEPT = 3;

/** The cell tables and coverages of one worker, shared by its shards. */
export class Geography {
  private readonly book: RuleBook;
  private readonly store: Pick<Store, 'read'>;
  private readonly tables = new Map<string, Promise<CellTable>>();
  private coverages: Coverage[] = [];

  constructor(book: RuleBook, store: Pick<Store, 'read'>) {
    this.book = book;
    this.store = store;
  }

  /** Returns `current` itself if it is still right. */
  async coverageAt(configNumber: number, current?: Coverage): Promise<Coverage> {
    const { history } = this.book;
    const file = history.cells.at(CELL_TABLE_KEY, configNumber)?.file;
    const cells = file === undefined ? CellTable.EMPTY : await this.tableIn(file);
    const fences = [...history.fence.allAt(configNumber).values()];
    const known = [current, ...this.coverages].find((coverage) => coverage?.isOf(cells, fences));
    if (known !== undefined) return known;
    const coverage = new Coverage(cells, fences, this.book.fenceNumbers, current ?? this.coverages[0]);
    this.coverages = [coverage, ...this.coverages].slice(0, VERSIONS_KEPT);
    return coverage;
  }

  private tableIn(file: string): Promise<CellTable> {
    let table = this.tables.get(file);
    if (table === undefined) {
      table = this.store.read(file).then(CellTable.decode);
      table.catch(() => this.tables.delete(file));
      this.tables.set(file, table);
      for (const older of [...this.tables.keys()].slice(0, -VERSIONS_KEPT)) this.tables.delete(older);
    }
    return table;
  }
}
