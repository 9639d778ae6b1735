import { type ReactNode, useState } from 'react';
import { useParam } from '../api/hooks.ts';
import { count, sentence } from './format.tsx';
import { Empty } from './page.tsx';

const PAGE_ROWS = 25;
const MIN_ROWS_TO_SEARCH = 10;

const labelOf = (heading: string): string => sentence(heading.replace('#', ''));

interface Props<Row> {
  rows: readonly Row[];
  /** By heading. One that starts with # holds numbers. */
  columns: Record<string, (row: Row) => ReactNode>;
  empty: ReactNode;
  /** The text that a search looks in. A page has one such table. */
  searchIn?(row: Row): string;
  pageRows?: number;
}

export function Table<Row>({ rows, columns, empty, searchIn, pageRows = PAGE_ROWS }: Props<Row>): ReactNode {
  const [search, setSearch] = useParam('q');
  const [wantedPage, setPage] = useState(0);
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const found = searchIn
    ? rows.filter((row) => searchIn(row).toLowerCase().includes(search.trim().toLowerCase()))
    : rows;
  const lastPage = Math.max(0, Math.ceil(found.length / pageRows) - 1);
  const page = Math.min(wantedPage, lastPage);
  const shown = [...found.entries()].slice(page * pageRows, (page + 1) * pageRows);
  const classOf = (heading: string): string | undefined => (heading.startsWith('#') ? 'number' : undefined);
  return (
    <>
      {searchIn && (search || rows.length >= MIN_ROWS_TO_SEARCH) && (
        <input
          className="search"
          type="search"
          aria-label="Search"
          placeholder="Search"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      )}
      <div className="scroll">
        <table>
          <thead>
            <tr>
              {Object.keys(columns).map((heading) => (
                <th key={heading} className={classOf(heading)} scope="col">
                  {labelOf(heading)}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map(([place, row]) => (
              <tr key={place}>
                {Object.entries(columns).map(([heading, cell]) => (
                  <td key={heading} className={classOf(heading)} data-heading={labelOf(heading)}>
                    <div className="cell">{cell(row)}</div>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {found.length === 0 && <Empty>Nothing has “{search}” in it.</Empty>}
      {lastPage > 0 && (
        <div className="row spread">
          <span className="muted">
            {count(page * pageRows + 1)} to {count(page * pageRows + shown.length)} of {count(found.length)}
          </span>
          <div className="row">
            <button type="button" disabled={page === 0} onClick={() => setPage(page - 1)}>
              Previous
            </button>
            <button type="button" disabled={page === lastPage} onClick={() => setPage(page + 1)}>
              Next
            </button>
          </div>
        </div>
      )}
    </>
  );
}

/** For a list that the gateway pages, with its cursor in the URL. */
export function Pager({ next }: { next: string | null }): ReactNode {
  const [cursor, setCursor] = useParam('cursor');
  if (!cursor && next === null) return null;
  return (
    <div className="row">
      <button type="button" disabled={!cursor} onClick={() => setCursor('')}>
        First page
      </button>
      <button type="button" disabled={next === null} onClick={() => setCursor(next ?? '')}>
        Next page
      </button>
    </div>
  );
}
