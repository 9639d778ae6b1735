import { TextDecoder } from 'node:util';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';

/** A decoder for the text that starts with `head`. As in a browser, a byte-order mark outranks `encoding`. */
export function decoderFor(head: Uint8Array, encoding = 'utf-8', { fatal = true } = {}): TextDecoder {
  return new TextDecoder(getBOMEncoding(head) ?? encoding, { fatal });
}

/** Throws a TypeError on bytes that are not of the encoding. */
export function decodeText(bytes: Uint8Array, encoding?: string): string {
  return decoderFor(bytes, encoding).decode(bytes);
}
