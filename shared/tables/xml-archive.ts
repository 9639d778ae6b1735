import { promisify, TextDecoder } from 'node:util';
import { SaxesParser } from 'saxes';
import yauzl from 'yauzl';
import { InputError } from '../input-error.ts';
import { checkExpansion } from './expansion.ts';

const MAX_ENTRIES = 10_000;
/** Far more than a spreadsheet's longest cell. It bounds what the parser holds. */
const MAX_BYTES_WITHOUT_A_TAG = 2 ** 22;

/** Names of elements come without their namespace prefix. */
export interface XmlVisitor {
  open?(name: string, attributes: Record<string, string | undefined>): void;
  text?(text: string): void;
  close?(name: string): void;
}

function damaged(error: unknown): unknown {
  const isSystemError = (error as NodeJS.ErrnoException).syscall !== undefined;
  if (error instanceof InputError || isSystemError) return error;
  return new InputError(`the xlsx file is damaged or cut short: ${(error as Error).message}`);
}

/** A zip file of XML documents, each of which is read as a stream. */
export class XmlArchive {
  readonly #zip: yauzl.ZipFile;
  readonly #entries = new Map<string, yauzl.Entry>();

  private constructor(zip: yauzl.ZipFile) {
    this.#zip = zip;
  }

  static async open(path: string): Promise<XmlArchive> {
    const openZip = promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open);
    let archive: XmlArchive | undefined;
    try {
      archive = new XmlArchive(await openZip(path, { autoClose: false, lazyEntries: true }));
      await archive.#listEntries();
      return archive;
    } catch (error) {
      archive?.close();
      throw damaged(error);
    }
  }

  static async lend<T>(path: string, use: (archive: XmlArchive) => Promise<T>): Promise<T> {
    const archive = await XmlArchive.open(path);
    return use(archive).finally(() => archive.close());
  }

  /** Its size when unpacked, or undefined if there is no such document. */
  sizeOf(name: string): number | undefined {
    return this.#entries.get(name)?.uncompressedSize;
  }

  /** A document's text, and how many of its bytes have been read. */
  async *pieces(name: string): AsyncIterable<{ text: string; bytesRead: number }> {
    try {
      const entry = this.#entries.get(name);
      if (!entry) throw new Error(`it lacks ${name}`);
      // The stream fails if the entry is larger than it says.
      checkExpansion(entry.compressedSize, entry.uncompressedSize);
      const decoder = new TextDecoder('utf-8', { fatal: true });
      const openEntry = promisify<yauzl.Entry, NodeJS.ReadableStream>(
        this.#zip.openReadStream.bind(this.#zip),
      );
      let bytesRead = 0;
      for await (const chunk of (await openEntry(entry)) as AsyncIterable<Buffer>) {
        bytesRead += chunk.length;
        yield { text: decoder.decode(chunk, { stream: true }), bytesRead };
      }
    } catch (error) {
      throw damaged(error);
    }
  }

  /** Visits a document, and after each piece yields how much of it has been read. */
  async *scan(name: string, visitor: XmlVisitor): AsyncIterable<number> {
    const local = (tag: string): string => tag.slice(tag.indexOf(':') + 1);
    const parser = new SaxesParser();
    let bytesRead = 0;
    let bytesAtLastTag = 0;
    parser.on('opentag', (tag) => {
      bytesAtLastTag = bytesRead;
      visitor.open?.(local(tag.name), tag.attributes);
    });
    parser.on('text', (text) => visitor.text?.(text));
    parser.on('cdata', (text) => visitor.text?.(text));
    parser.on('closetag', (tag) => visitor.close?.(local(tag.name)));
    try {
      for await (const piece of this.pieces(name)) {
        bytesRead = piece.bytesRead;
        parser.write(piece.text);
        if (bytesRead - bytesAtLastTag > MAX_BYTES_WITHOUT_A_TAG) throw new Error('a value has no end');
        yield bytesRead / (this.sizeOf(name) ?? bytesRead);
      }
      parser.close();
    } catch (error) {
      throw damaged(error);
    }
  }

  async visit(name: string, visitor: XmlVisitor): Promise<void> {
    for await (const _progress of this.scan(name, visitor));
  }

  close(): void {
    this.#zip.close();
  }

  #listEntries(): Promise<void> {
    const zip = this.#zip;
    if (zip.entryCount > MAX_ENTRIES) throw new Error(`it has over ${MAX_ENTRIES} entries`);
    return new Promise((resolve, reject) => {
      zip.on('entry', (entry: yauzl.Entry) => {
        this.#entries.set(entry.fileName, entry);
        zip.readEntry();
      });
      zip.on('end', resolve).on('error', reject).readEntry();
    });
  }
}
