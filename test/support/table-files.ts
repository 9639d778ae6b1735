import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { strToU8, zipSync } from 'fflate';
import { afterAll } from 'vitest';

/** Makes tables in a folder that is removed after the test file. Each function returns a path. */
export function tableFiles() {
  const folder = mkdtempSync(join(tmpdir(), 'weir-table-files-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  let count = 0;

  function saved(content, name = `table-${count++}`) {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  }

  async function parquet(query, options = '') {
    const path = saved('');
    const instance = await DuckDBInstance.create();
    const connection = await instance.connect();
    await connection.run(`COPY (${query}) TO '${path}' (FORMAT parquet${options})`);
    connection.closeSync();
    instance.closeSync();
    return path;
  }

  /** A cell is text, null, a cell's own XML, or `[number, format]` with a built-in format's id or a format's code. */
  function xlsx(rows, { merges = [], hiddenRows = [], settings = '' } = {}) {
    const [styles, formats] = [['<xf numFmtId="0"/>'], []];
    function cellXml(cell) {
      if (cell === null) return '<c/>';
      if (typeof cell === 'string') return cell.startsWith('<c') ? cell : `<c t="str"><v>${cell}</v></c>`;
      const [value, format = 0] = cell;
      const id = typeof format === 'number' ? format : 200 + formats.length;
      if (id !== format) formats.push(`<numFmt numFmtId="${id}" formatCode='${format}'/>`);
      return `<c s="${styles.push(`<xf numFmtId="${id}"/>`) - 1}"><v>${value}</v></c>`;
    }
    const data = rows.map(
      (row, i) => `<row hidden="${hiddenRows.includes(i + 1)}">${row.map(cellXml).join('')}</row>`,
    );
    const documents = {
      'xl/workbook.xml': `<workbook>${settings}<sheet name="Sheet" r:id="a"/></workbook>`,
      'xl/_rels/workbook.xml.rels': `<Relationships><Relationship Id="a" Type="x/worksheet" Target="sheet.xml"/>
        <Relationship Id="b" Type="x/styles" Target="styles.xml"/></Relationships>`,
      'xl/styles.xml': `<styleSheet><numFmts>${formats.join('')}</numFmts><cellXfs>${styles.join('')}</cellXfs></styleSheet>`,
      'xl/sheet.xml': `<worksheet>${data.join('')}${merges.map((ref) => `<mergeCell ref="${ref}"/>`).join('')}</worksheet>`,
    };
    return saved(
      zipSync(Object.fromEntries(Object.entries(documents).map(([name, xml]) => [name, strToU8(xml)]))),
    );
  }

  return { folder, saved, parquet, xlsx };
}
