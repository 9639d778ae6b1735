import { posix } from 'node:path';
import { isDateFormat, isValidFormat } from 'numfmt';
import { InputError } from '../input-error.ts';
import { DAY_MS } from '../time/calendar.ts';
import type { XmlArchive, XmlVisitor } from './xml-archive.ts';

const WORKBOOK = 'xl/workbook.xml';
/** All but the sheets is held in memory. */
const MAX_HELD_BYTES = 512 * 2 ** 20;
const MAX_DATE_SERIAL = 2_958_465;
/** A spreadsheet keeps 15 digits, and turns the rest to zeros. */
const FIRST_ROUNDED_NUMBER = 1e15;

type NumberStyle = (value: number) => string;

/** What is needed to read the sheets of an xlsx file. */
export interface Workbook {
  /** Those that are not hidden. */
  sheets: { name: string; document: string }[];
  sharedStrings: string[];
  /** By a cell's style number. */
  numberStyles: NumberStyle[];
}

export const plainNumber: NumberStyle = (value) =>
  Math.abs(value) < FIRST_ROUNDED_NUMBER ? String(value) : value.toExponential();

/** Built-in dates and times, with those of Chinese, Japanese and Korean editions, which files do not spell out. */
const isBuiltInDate = (id: number): boolean =>
  (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 45 && id <= 47) || (id >= 50 && id <= 58);

function dateStyle(epochMs: number): NumberStyle {
  return (serial) => {
    if (serial < 0 || serial > MAX_DATE_SERIAL) return plainNumber(serial);
    const iso = new Date(epochMs + Math.round(serial * DAY_MS)).toISOString().replace(/(\.000)?Z$/, '');
    return serial < 1 ? iso.slice('yyyy-mm-ddT'.length) : iso.replace(/T00:00:00$/, '');
  };
}

function numberStyle(id: number, custom: string | undefined, epochMs: number): NumberStyle {
  const isDate = custom === undefined ? isBuiltInDate(id) : isValidFormat(custom) && isDateFormat(custom);
  if (isDate) return dateStyle(epochMs);
  // A format of zeros alone is how a spreadsheet keeps the leading zeros of a code.
  if (custom === undefined || !/^00+$/.test(custom)) return plainNumber;
  return (value) =>
    Number.isInteger(value) && value >= 0
      ? plainNumber(value).padStart(custom.length, '0')
      : plainNumber(value);
}

/** Gathers a cell's or a shared string's text from its runs, without their phonetic guides. */
export class TextGatherer implements XmlVisitor {
  #text = '';
  #inText = false;
  #inGuide = false;

  open(name: string): void {
    if (name === 'rPh') this.#inGuide = true;
    this.#inText = (name === 't' || name === 'v') && !this.#inGuide;
  }

  text(text: string): void {
    if (this.#inText) this.#text += text;
  }

  close(name: string): void {
    if (name === 'rPh') this.#inGuide = false;
    this.#inText = false;
  }

  take(): string {
    const text = this.#text.replace(/_x([\da-f]{4})_/gi, (_, hex) => String.fromCharCode(Number(`0x${hex}`)));
    this.#text = '';
    return text;
  }
}

async function readWhole(
  archive: XmlArchive,
  document: string | undefined,
  visitor: XmlVisitor,
): Promise<void> {
  if (document === undefined) return;
  if ((archive.sizeOf(document) ?? 0) > MAX_HELD_BYTES) {
    throw new InputError(`the workbook holds over ${MAX_HELD_BYTES / 2 ** 20} MiB of text: save it as CSV`);
  }
  await archive.visit(document, visitor);
}

export async function readWorkbook(archive: XmlArchive): Promise<Workbook> {
  if (archive.sizeOf(WORKBOOK) === undefined) {
    throw new InputError(
      'this is a zip file, but not an xlsx workbook: unpack it, or save it as xlsx or CSV',
    );
  }
  const links: { id?: string; type?: string; document: string }[] = [];
  await readWhole(archive, 'xl/_rels/workbook.xml.rels', {
    open(name, { Id: id, Type: type = '', Target: target = '' }) {
      if (name !== 'Relationship') return;
      links.push({ id, type: posix.basename(type), document: posix.resolve('/xl', target).slice(1) });
    },
  });
  const documentOf = (type: string): string | undefined => links.find((link) => link.type === type)?.document;

  const workbook: Workbook = { sheets: [], sharedStrings: [], numberStyles: [] };
  let epochMs = Date.UTC(1899, 11, 30);
  await readWhole(archive, WORKBOOK, {
    open(name, attributes) {
      if (name === 'workbookPr' && /^(1|true)$/.test(attributes.date1904 ?? ''))
        epochMs = Date.UTC(1904, 0, 1);
      if (name !== 'sheet' || (attributes.state ?? 'visible') !== 'visible') return;
      const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1];
      const link = links.find((each) => each.id === id && each.type === 'worksheet');
      if (link) workbook.sheets.push({ name: attributes.name ?? '', document: link.document });
    },
  });

  const customFormats = new Map<number, string | undefined>();
  let list = '';
  await readWhole(archive, documentOf('styles'), {
    open(name, { numFmtId, formatCode }) {
      const id = Number(numFmtId ?? 0);
      if (['numFmts', 'cellStyleXfs', 'cellXfs', 'dxfs'].includes(name)) list = name;
      if (name === 'numFmt' && list === 'numFmts') customFormats.set(id, formatCode);
      if (name === 'xf' && list === 'cellXfs') {
        workbook.numberStyles.push(numberStyle(id, customFormats.get(id), epochMs));
      }
    },
  });

  const gatherer = new TextGatherer();
  await readWhole(archive, documentOf('sharedStrings'), {
    open: (name) => gatherer.open(name),
    text: (text) => gatherer.text(text),
    close: (name) => (name === 'si' ? workbook.sharedStrings.push(gatherer.take()) : gatherer.close(name)),
  });
  return workbook;
}
