import { InputError } from '../input-error.ts';
import type { RecordFormat } from '../model/source-format.ts';
import type { AvroSchemas } from './avro-schemas.ts';
import { compileDelimitedParts } from './delimited-parts.ts';
import { getterOf, without } from './field-path.ts';
import { itemsOf, jsonParts, objectOf } from './json-parts.ts';
import { type Charset, charsetOf, expand, type Part } from './part.ts';

type SplitText = (bytes: Buffer, charset: Charset) => Part[];

const UTF8 = charsetOf();

/** The parts of an envelope's body. Each sees the envelope's other fields under `envelope`. */
function compileUnwrapper(path: string, splitText: SplitText, charset: Charset): (envelope: Part) => Part[] {
  const getBody = getterOf(path);
  const split = (body: Part): Part[] => {
    const value = body.document(false);
    if (typeof value === 'string') return splitText(Buffer.from(value), UTF8);
    return value instanceof Buffer ? splitText(value, charset) : [body];
  };
  return (envelope) => {
    const body: Part = { document: (exactly) => getBody(objectOf(envelope, exactly)) };
    if ((body.document(false) ?? '') === '') throw new InputError(`the body, "${path}", is missing`);
    // Without the body, so that no field of the envelope reveals a subject.
    const rests: object[] = [];
    const restOf = (exactly: boolean): object => {
      rests[+exactly] ??= without(objectOf(envelope, exactly), path);
      return rests[+exactly];
    };
    return expand(itemsOf(body), split).map((part) => ({
      document: (exactly) => ({ ...objectOf(part, exactly), envelope: restOf(exactly) }),
    }));
  };
}

/** Splits a record into its parts. Throws an InputError if it has none that could be read. */
export function compileRecordParts(source: RecordFormat, schemas: AvroSchemas): (value: Buffer) => Part[] {
  const { format, envelope, columns } = source;
  const charset = charsetOf(source.encoding);
  const splitText = columns === undefined ? jsonParts : compileDelimitedParts(source);
  const splitOuter = (value: Buffer): Part[] => {
    if (format !== 'avro') return (envelope === undefined ? splitText : jsonParts)(value, charset);
    const datum = schemas.read(value);
    return itemsOf({ document: () => datum });
  };
  if (envelope === undefined) return splitOuter;
  const unwrap = compileUnwrapper(envelope, splitText, charset);
  return (value) => expand(splitOuter(value), unwrap);
}
