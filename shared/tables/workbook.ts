import { posix } from 'node:path';
import { InputError } from '../input-error.ts';
import { type DateSystem, type NumberStyle, numberStyle } from './cell-format.ts';
import type { XmlArchive, XmlVisitor } from './xml-archive.ts';

const WORKBOOK = 'xl/workbook.xml';
/** All but the sheets is held in memory. */
const MAX_HELD_BYTES = 512 * 2 ** 20;

/** What is needed to read the sheets of an xlsx file. */
export interface Workbook {
  /** Those that are not hidden. */
  sheets: { name: string; document: string }[];
  sharedStrings: string[];
  /** By a cell's style number. */
  numberStyles: NumberStyle[];
  /** Set by libraries that write formulas and cannot work them out. */
  asksToBeCalculated: boolean;
}

export const isTrue = (attribute: string | undefined): boolean => attribute === '1' || attribute === 'true';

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

  const workbook: Workbook = { sheets: [], sharedStrings: [], numberStyles: [], asksToBeCalculated: false };
  let dateSystem: DateSystem = 1900;
  await readWhole(archive, WORKBOOK, {
    open(name, attributes) {
      if (name === 'workbookPr' && isTrue(attributes.date1904)) dateSystem = 1904;
      if (name === 'calcPr') workbook.asksToBeCalculated = isTrue(attributes.fullCalcOnLoad);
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
        workbook.numberStyles.push(numberStyle(id, customFormats.get(id), dateSystem));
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
