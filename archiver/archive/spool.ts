import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ArchiverContext } from '../context.ts';
import type { Workspace } from '../workspace.ts';
import { writeDrafts } from './files.ts';
import { type EventRow, type MatchRow, TABLES, type TableName } from './tables.ts';

/** JSON can spell half a surrogate pair, which DuckDB refuses. */
const LONE_SURROGATE = /\\\\|\\ud[89a-f]\w\w/g;
const MAX_UNWRITTEN_LENGTH = 2 ** 20;

/** One table's new rows, on disk until they become files. */
export class Spool {
  rowCount = 0;
  private readonly table: TableName;
  private readonly workspace: Workspace;
  private readonly path: string;
  private text = '';
  private longestLineLength = 0;

  constructor(table: TableName, workspace: Workspace) {
    this.table = table;
    this.workspace = workspace;
    this.path = join(workspace.folder, `${table}.jsonl`);
  }

  add(sourceSerial: number, row: EventRow | MatchRow): void {
    const line = `{"source":${sourceSerial},${JSON.stringify(row).slice(1)}\n`;
    this.text += line;
    this.longestLineLength = Math.max(this.longestLineLength, line.length);
    this.rowCount++;
    // At once, since one fetch of every shard unpacks to hundreds of megabytes.
    if (this.text.length > MAX_UNWRITTEN_LENGTH) this.flush();
  }

  private flush(): void {
    const { text } = this;
    this.text = '';
    const mend = (found: string): string => (found === '\\\\' ? found : '\ufffd');
    appendFileSync(this.path, text.includes('\\ud') ? text.replace(LONE_SURROGATE, mend) : text);
  }

  /** Returns their keys. */
  async writeDrafts(context: ArchiverContext): Promise<string[]> {
    const { table, workspace } = this;
    if (this.rowCount === 0) return [];
    this.flush();
    const columns = { source: 'BIGINT', ...TABLES[table].columns };
    await workspace.loadLines('spooled', this.path, columns, this.longestLineLength);
    return writeDrafts(context, workspace, { table, archivedAt: new Date() }, 'FROM spooled');
  }
}
