/**
 * Ids are often written without quotes, and then parsed as numbers: 0571 becomes 571, 12E3 becomes 12000, and
 * a SIM's 19 digits lose their last three. Only the text shows that, so the readers of JSON and YAML ask here.
 */
import { InputError, type InputPath } from '../input-error.ts';

/** A cell's id; a value that a field is compared with; or a bound of a `numeric` test. */
type Role = 'cell' | 'value' | 'bound';

const PATTERN_MEMBERS = ['filter', 'where', 'scope'];
/** These are in other people's formats, and may have keys of any name. */
const FOREIGN_MEMBERS = ['geometry', 'schema', 'schemas', 'document'];

/** `path` starts at the top of a body of the API. Undefined where a number is a plain quantity. */
function roleAt(path: InputPath): Role | undefined {
  for (const step of path) {
    if (typeof step === 'number') continue;
    if (FOREIGN_MEMBERS.includes(step)) return undefined;
    if (step === 'cells') return 'cell';
    if (step === 'partitionedBy') return 'value';
    if (PATTERN_MEMBERS.includes(step)) {
      const isBound = path.at(-2) === 'numeric' && typeof path.at(-3) === 'number';
      return isBound ? 'bound' : 'value';
    }
  }
  return undefined;
}

function changedError(written: string, read: number, role: Role, path: InputPath): InputError {
  const orNumber = role === 'value' && Math.abs(read) <= Number.MAX_SAFE_INTEGER ? `, or write ${read}` : '';
  return new InputError(
    `${written} would be read as the number ${read}: quote this id, as "${written}"${orNumber}`,
    path,
  );
}

function checkExact(written: string, read: number, role: Role, path: InputPath): void {
  if (Math.abs(read) <= Number.MAX_SAFE_INTEGER || !/^[+-]?\d+(\.0+)?$/.test(written)) return;
  // A round bound, such as 10000000000000000, is a quantity and has lost nothing.
  if (role === 'bound' && String(read) === written) return;
  throw new InputError(
    `${written} is too long to be exact as a number, and would equal its neighbours: keep such ids as text, and quote them`,
    path,
  );
}

/** In JSON, text always has quotes, so only a cell's id can be mistaken for a number with an exponent. */
export function checkJsonNumber(written: string, path: InputPath): void {
  const role = roleAt(path);
  if (role === undefined) return;
  const read = Number(written);
  checkExact(written, read, role, path);
  if (role === 'cell' && String(read) !== written) throw changedError(written, read, role, path);
}

/** In YAML, text needs no quotes, so any spelling of a number or of null but the usual one may be text. */
export function checkYamlScalar(written: string, read: number | null, path: InputPath): void {
  const role = roleAt(path);
  if (role === undefined) return;
  if (read === null) {
    // Elsewhere than in a list, the schema refuses null.
    if (written === 'null' || written === '~' || typeof path.at(-1) !== 'number') return;
    const what = written === '' ? 'an empty entry' : written;
    throw new InputError(`${what} would be read as null: quote it if it is text, or write null`, path);
  }
  checkExact(written, read, role, path);
  // People write a price as 9.50. If the field holds text, the check of types refuses the number.
  const isUsual = written === String(read) || (role === 'value' && /^-?(?:0|[1-9]\d*)\.\d+$/.test(written));
  if (role !== 'bound' && !isUsual) throw changedError(written, read, role, path);
}
