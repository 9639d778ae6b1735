import { resolve } from 'node:path';
import { type DuckDBConnection, DuckDBInstance, type DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { InputError } from '../input-error.ts';
import { type Cell, type Part, type RowBatch, toCell } from './table.ts';

/** Hive and Impala write text as plain binary. */
const FILE = 'read_parquet($1, binary_as_string = true, hive_partitioning = false)';
const SETTINGS = {
  threads: '2',
  memory_limit: '1GB',
  temp_directory: '',
  autoinstall_known_extensions: 'false',
};

/** From here on, a float or a double stands for several whole numbers. */
const FIRST_INEXACT = { [DuckDBTypeId.FLOAT]: 2 ** 24, [DuckDBTypeId.DOUBLE]: 2 ** 53 };

interface StoredColumn {
  name: string;
  /** Its timestamps are INT96, in which Spark and Hive write instants. DuckDB takes those for local times. */
  hasInt96: boolean;
}

/** From the file's own schema, a tree in depth-first order, since DuckDB renames a column whose name is repeated. */
async function storedColumns(connection: DuckDBConnection, pattern: string): Promise<StoredColumn[]> {
  const schema = await connection.runAndReadAll('SELECT name, type, num_children FROM parquet_schema($1)', [
    pattern,
  ]);
  const columns: StoredColumn[] = [];
  let descendantsLeft = 0;
  for (const [name, type, children] of schema.getRows().slice(1)) {
    if (descendantsLeft === 0) columns.push({ name: String(name), hasInt96: false });
    else descendantsLeft--;
    descendantsLeft += Number(children ?? 0);
    if (type === 'INT96') columns[columns.length - 1].hasInt96 = true;
  }
  return columns;
}

/** The column with its timestamps as instants, however deep they lie. Quoted words are the names of members. */
function asInstants(column: string, type: DuckDBType): string {
  const zoned = String(type).replace(/"[^"]*"|\bTIMESTAMP\b(?! WITH)/g, (word) =>
    word[0] === '"' ? word : 'TIMESTAMPTZ',
  );
  return `${column}::${zoned}`;
}

function textOf(column: string, type: DuckDBTypeId): string {
  switch (type) {
    case DuckDBTypeId.FLOAT:
    case DuckDBTypeId.DOUBLE:
      // pandas stores whole numbers that have gaps as doubles, with NaN in the gaps. `isnan` would miss those:
      // DuckDB answers it from the file's statistics, which leave NaN out.
      // A number that may have been rounded keeps its `.0`, so that it is refused as an id.
      return `CASE WHEN abs(${column}) < ${FIRST_INEXACT[type]} THEN regexp_replace(${column}::VARCHAR, '\\.0$|^-?nan$', '')
        ELSE regexp_replace(${column}::VARCHAR, '^-?nan$', '') END`;
    case DuckDBTypeId.DECIMAL:
      // Oracle's NUMBER becomes DECIMAL(38,10), whatever it holds.
      return `regexp_replace(${column}::VARCHAR, '(\\d)\\.0+$', '\\1')`;
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_S:
    case DuckDBTypeId.TIMESTAMP_MS:
    case DuckDBTypeId.TIMESTAMP_NS:
    case DuckDBTypeId.TIMESTAMP_TZ:
    case DuckDBTypeId.TIMESTAMP_TZ_NS:
      return `replace(replace(${column}::VARCHAR, ' ', 'T'), '+00', 'Z')`;
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
    case DuckDBTypeId.STRUCT:
    case DuckDBTypeId.MAP:
      return `to_json(${column})::VARCHAR`;
    default:
      return `${column}::VARCHAR`;
  }
}

async function connect(): Promise<{ connection: DuckDBConnection; close(): void }> {
  const instance = await DuckDBInstance.create(':memory:', SETTINGS);
  const connection = await instance.connect();
  // Instants are written in the session's zone.
  await connection.run("SET TimeZone = 'UTC'");
  return {
    connection,
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

function unreadable(error: unknown, pattern: string): InputError {
  const [cause] = (error as Error).message.replaceAll(pattern, 'the file').split('\n');
  return new InputError(`the Parquet file cannot be read: ${cause}`);
}

async function* readRows(pattern: string, texts: string[], rowCount: number): AsyncIterable<RowBatch> {
  const { connection, close } = await connect();
  let read = 0;
  try {
    // One JSON text for each row crosses into JavaScript several times faster than a string for each cell.
    const result = await connection.stream(`SELECT to_json([${texts}])::VARCHAR FROM ${FILE}`, [pattern]);
    for await (const chunk of result) {
      const rows = chunk
        .getColumnValues(0)
        .map((json): Cell[] => JSON.parse(String(json)).map((cell: Cell) => (cell ? toCell(cell) : null)));
      const lines = rows.map(() => ++read);
      yield { rows, lines, unit: 'row', progress: read / rowCount };
    }
    if (read !== rowCount) throw new Error(`it ends after row ${read} of ${rowCount}`);
  } catch (error) {
    throw unreadable(error, pattern);
  } finally {
    close();
  }
}

export async function openParquet(path: string): Promise<Part> {
  // DuckDB takes every path for a glob.
  const pattern = resolve(path).replace(/[*?[]/g, '[$&]');
  const { connection, close } = await connect();
  try {
    const shape = await connection.runAndReadAll(`SELECT * FROM ${FILE} LIMIT 0`, [pattern]);
    const count = await connection.runAndReadAll(`SELECT count(*) FROM ${FILE}`, [pattern]);
    const stored = await storedColumns(connection, pattern);
    const columns = stored.map(({ name }) => name);
    const texts = stored.map(({ hasInt96 }, i) =>
      textOf(hasInt96 ? asInstants(`#${i + 1}`, shape.columnType(i)) : `#${i + 1}`, shape.columnTypeId(i)),
    );
    return { columns, hasArrays: true, batches: () => readRows(pattern, texts, Number(count.value(0, 0))) };
  } catch (error) {
    throw unreadable(error, pattern);
  } finally {
    close();
  }
}
