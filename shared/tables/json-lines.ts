import { InputError } from '../input-error.ts';
import { isJsonObject, type JsonObject } from '../json.ts';
import { withoutNaN } from '../sources/json-parts.ts';
import { MAX_COLUMNS } from './header.ts';
import { type Cell, type Part, quoted, type RowBatch, type TableOptions, toCell, UNSTATED } from './table.ts';
import { MAX_ROW_LENGTH, readText, type TextFile } from './text-file.ts';

/** A string, a bracket, or a bare word such as a number. Commas, colons and spaces tell nothing in valid JSON. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}"]+/g;

interface Lines {
  texts: string[];
  lines: number[];
  progress: number;
}

async function* readLines(file: TextFile): AsyncIterable<Lines> {
  let rest = '';
  let line = 0;
  for await (const { text, isLast, progress } of readText(file)) {
    const pieces = (rest + text).split(/\r\n?|\n/);
    rest = isLast ? '' : (pieces.pop() ?? '');
    const batch: Lines = { texts: [], lines: [], progress };
    for (const piece of pieces) {
      line++;
      if (piece.trim() === '') continue;
      batch.texts.push(withoutNaN(piece.trim()));
      batch.lines.push(line);
    }
    if (rest.length > MAX_ROW_LENGTH) {
      throw new InputError(`line ${line + 1} is longer than ${MAX_ROW_LENGTH} characters`);
    }
    if (batch.texts.length > 0) yield batch;
  }
}

function parseObject(text: string, line: number): JsonObject {
  let cause = 'JSON Lines has one object on each line';
  try {
    const value = JSON.parse(text);
    if (isJsonObject(value)) return value;
  } catch (error) {
    cause += ` (${(error as Error).message})`;
  }
  throw new InputError(`line ${line} is not a JSON object: ${cause}`);
}

const unquoted = (token: string): string => (token.includes('\\') ? JSON.parse(token) : token.slice(1, -1));

/** pandas writes whole numbers that have gaps among them as 7.0. Up to 15 digits, they are exact. */
const bareCell = (token: string): Cell =>
  token === 'null' ? null : token.endsWith('.0') ? token.replace(/^(\d{1,15})\.0$/, '$1') : token;

/** Takes the members of a valid object from its text, as parsing would round long numbers. */
function toRow(text: string, line: number, columnOf: Map<string, number>, unstated: Cell): Cell[] {
  const row = new Array<Cell>(columnOf.size).fill(unstated);
  const isStated = new Array<boolean>(columnOf.size);
  const tokens = text.match(TOKEN) ?? [];
  for (let i = 1; i < tokens.length - 1; ) {
    const name = unquoted(tokens[i++]);
    const column = columnOf.get(name);
    if (column === undefined) throw new InputError(`line ${line} changed while the file was being read`);
    if (isStated[column]) throw new InputError(`line ${line} has ${quoted(name)} twice`);
    isStated[column] = true;
    const token = tokens[i];
    if (token === '{' || token === '[') [row[column], i] = nestedAt(tokens, i);
    else {
      row[column] = token[0] === '"' ? toCell(unquoted(token)) : bareCell(token);
      i++;
    }
  }
  return row;
}

/** The object or array that starts at a token, as compact JSON, and the index of the token after it. */
function nestedAt(tokens: string[], start: number): [json: string, next: number] {
  const open: { isObject: boolean; items: number }[] = [];
  let json = '';
  let i = start;
  do {
    const token = tokens[i++];
    const parent = open.at(-1);
    if (token === '}' || token === ']') open.pop();
    else {
      if (parent && parent.items++ > 0) json += parent.isObject && parent.items % 2 === 0 ? ':' : ',';
      if (token === '{' || token === '[') open.push({ isObject: token === '{', items: 0 });
    }
    json += token;
  } while (open.length > 0);
  return [json, i];
}

/** Reads the file once to learn its columns, since any line may bring a new one. */
export async function openJsonLines(file: TextFile, { signal, marksUnstated }: TableOptions): Promise<Part> {
  const unstated = marksUnstated ? UNSTATED : null;
  const columnOf = new Map<string, number>();
  for await (const { texts, lines } of readLines(file)) {
    signal?.throwIfAborted();
    texts.forEach((text, i) => {
      for (const name of Object.keys(parseObject(text, lines[i]))) {
        if (!columnOf.has(name)) columnOf.set(name, columnOf.size);
      }
      if (columnOf.size > MAX_COLUMNS) {
        throw new InputError(`line ${lines[i]} brings the table past its limit of ${MAX_COLUMNS} columns`);
      }
    });
  }
  return {
    columns: [...columnOf.keys()],
    sparse: true,
    hasArrays: true,
    async *batches(): AsyncIterable<RowBatch> {
      for await (const { texts, lines, progress } of readLines(file)) {
        const rows = texts.map((text, i) => toRow(text, lines[i], columnOf, unstated));
        yield { rows, lines, unit: 'line', progress };
      }
    },
  };
}
