/** An event pattern as SQL over a JSON document, written from the documented meaning and from nothing in the core. */
import { isJsonObject, type Json, type JsonObject } from '../../shared/json.ts';
import { joinedRegexes, MAX_ALTERNATIVE_LENGTH, regexOfPieces } from '../../shared/regex-alternatives.ts';
import { literal } from '../workspace.ts';

/** What this SQL cannot decide. */
export class UnsupportedError extends Error {}

/** Up to this many operators in one list are a term each. */
const FEW_OPERATIONS = 8;
/** Each field is dozens of terms, and a thousand take DuckDB about a gigabyte. */
const MAX_FIELDS = 300;

export const PATTERN_MACROS = `
  CREATE MACRO values_in(field) AS list_filter(
    CASE WHEN field IS NULL THEN []::JSON[] WHEN json_type(field) = 'ARRAY' THEN json_extract(field, '$[*]') ELSE [field] END,
    lambda v: json_type(v) NOT IN ('OBJECT', 'ARRAY'));
  CREATE MACRO text_in(v) AS CASE WHEN json_type(v) = 'VARCHAR' THEN nfc_normalize(v ->> '$') END;
  CREATE MACRO caseless(text) AS nfc_normalize(upper(replace(text, 'ß', 'SS')));
  CREATE MACRO number_in(v) AS CASE WHEN json_type(v) IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN (v ->> '$')::DOUBLE END;`;

/** A balanced tree, since DuckDB limits an expression's depth. */
export function joined(operator: 'AND' | 'OR', parts: readonly string[]): string {
  if (parts.length <= 1) return parts[0] ?? String(operator === 'AND');
  const half = parts.length >> 1;
  return `(${joined(operator, parts.slice(0, half))} ${operator} ${joined(operator, parts.slice(half))})`;
}

export const pointerTo = (...keys: string[]): string =>
  literal(keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''));

/** Texts compare in their composed form. */
const textSql = (text: Json): string => literal(String(text).normalize());

function wildcardRegex(wildcard: string): string {
  const plain = (text: string): string => `\\x{${text.codePointAt(0)?.toString(16)}}`;
  return `(?s)${wildcard.replace(/\\(.)|./gsu, (text, escaped) => (text === '*' ? '.*' : plain(escaped ?? text)))}`;
}

type Operation = [operator: string, operand: Json];

function operatorSql([operator, operand]: Operation): string {
  const caseless = isJsonObject(operand) ? operand['equals-ignore-case'] : undefined;
  const [text, wanted] =
    caseless === undefined
      ? ['text_in(v)', textSql(operand)]
      : ['caseless(text_in(v))', `caseless(${textSql(caseless)})`];
  switch (operator) {
    case 'prefix':
      return `starts_with(${text}, ${wanted})`;
    case 'suffix':
      return `ends_with(${text}, ${wanted})`;
    case 'equals-ignore-case':
      return `caseless(${text}) = caseless(${wanted})`;
    case 'wildcard':
      return `regexp_full_match(${text}, ${literal(wildcardRegex(String(operand).normalize()))})`;
    case 'numeric': {
      const terms = operand as (string | number)[];
      return joined(
        'AND',
        terms.flatMap((term, at) => (at % 2 === 0 ? `number_in(v) ${term} ${literal(terms[at + 1])}` : [])),
      );
    }
    case 'anything-but':
      return `NOT ${valueSql([operand].flat())}`;
    default:
      throw new UnsupportedError(`it has a ${operator} test`);
  }
}

/** A short test of text, as the pieces between a wildcard's stars. */
function piecesOf([operator, operand]: Operation): { isCaseless: boolean; pieces: string[] } | undefined {
  const text = isJsonObject(operand) ? operand['equals-ignore-case'] : operand;
  if (typeof text !== 'string' || text.length > MAX_ALTERNATIVE_LENGTH) return undefined;
  const [isCaseless, composed] = [isJsonObject(operand), text.normalize()];
  if (operator === 'prefix') return { isCaseless, pieces: [composed, ''] };
  if (operator === 'suffix') return { isCaseless, pieces: ['', composed] };
  if (operator === 'equals-ignore-case') return { isCaseless: true, pieces: [composed] };
  if (operator !== 'wildcard') return undefined;
  const pieces = [''];
  for (const [token, escaped] of composed.matchAll(/\\(.)|./gsu)) {
    if (token === '*') pieces.push('');
    else pieces[pieces.length - 1] += escaped ?? token;
  }
  return { isCaseless, pieces };
}

/** The ranges are data and not terms. Each is a pair of bounds, and a bound is a number and whether that is within. */
function rangesSql(comparisons: readonly Json[][]): string {
  const ranges = comparisons.map((terms) => {
    const boundOf = (signs: string[], none: string): string => {
      const at = terms.findIndex((term) => signs.includes(String(term)));
      return at < 0 ? `'${none}', '1'` : `'${terms[at + 1]}', '${Number(String(terms[at]).endsWith('='))}'`;
    };
    return `[${boundOf(['>', '>=', '='], '-inf')}, ${boundOf(['<', '<=', '='], 'inf')}]`;
  });
  const holds = '(n > r[1] OR (n = r[1] AND r[2] = 1)) AND (n < r[3] OR (n = r[3] AND r[4] = 1))';
  return `list_transform([number_in(v)], lambda n: len(list_filter([${ranges}]::DOUBLE[][], lambda r: ${holds})) > 0)[1]`;
}

/** Terms of which one holds if any of the operations does. Each term takes memory, so a long list must give few. */
function operationsSql(operations: readonly Operation[]): string[] {
  const oneByOne = (some: readonly Operation[]): string[] => some.map((each) => `(${operatorSql(each)})`);
  if (operations.length <= FEW_OPERATIONS) return oneByOne(operations);
  const texts = operations.map(piecesOf);
  const regexes = (isCaseless: boolean): string[] =>
    joinedRegexes(
      texts.flatMap((each) => (each?.isCaseless === isCaseless ? regexOfPieces(each.pieces) : [])),
    );
  const comparisons = operations.flatMap(([operator, terms]) =>
    operator === 'numeric' ? [terms as Json[]] : [],
  );
  return [
    ...oneByOne(operations.filter(([operator], at) => operator !== 'numeric' && !texts[at])),
    ...regexes(false).map((regex) => `regexp_matches(text_in(v), ${literal(regex)}, 's')`),
    // Capitals change none of an expression's own signs.
    ...regexes(true).map((regex) => `regexp_matches(caseless(text_in(v)), caseless(${literal(regex)}), 's')`),
    ...(comparisons.length > 0 ? [rangesSql(comparisons)] : []),
  ];
}

/** Whether the value `v` passes any of the entries. Never NULL. */
function valueSql(entries: readonly Json[]): string {
  const texts = entries.filter((entry) => typeof entry === 'string').map(textSql);
  const numbers = entries.filter((entry) => typeof entry === 'number').map(literal);
  const operations = entries.filter(isJsonObject).flatMap((entry): Operation[] => {
    const [[operator, operand]] = Object.entries(entry);
    const isList = Array.isArray(operand) && operator !== 'numeric' && operator !== 'anything-but';
    return (isList ? operand : [operand]).map((each) => [operator, each]);
  });
  const constants = new Set(entries.filter((entry) => entry === null || typeof entry === 'boolean'));
  const parts = [...operationsSql(operations), ...[...constants].map((each) => `v::VARCHAR = '${each}'`)];
  if (texts.length > 0) parts.push(`list_contains([${texts}], text_in(v))`);
  if (numbers.length > 0) parts.push(`list_contains([${numbers}]::DOUBLE[], number_in(v))`);
  return `coalesce(${joined('OR', parts)}, false)`;
}

function fieldSql(field: string, entries: readonly Json[]): string {
  const some = (of: readonly Json[]): string =>
    `len(list_filter(values_in(${field}), lambda v: ${valueSql(of)})) > 0`;
  const ofField = (entry: Json): string[] => {
    if (!isJsonObject(entry)) return [];
    if ('exists' in entry) return [`len(values_in(${field})) ${entry.exists ? '>' : '='} 0`];
    return 'none-of' in entry ? [`NOT ${some([entry['none-of']].flat())}`] : [];
  };
  const ofValues = entries.filter((entry) => ofField(entry).length === 0);
  return joined(
    'OR',
    [...entries.flatMap(ofField), ...(ofValues.length > 0 ? [some(ofValues)] : [])].map(
      (part) => `(${part})`,
    ),
  );
}

/** Loading trims a tag's value, so a text that must equal the whole of one stands for its trimmed form too. */
function withTrimmedTwins(entries: readonly Json[]): Json[] {
  return entries.flatMap((entry): Json[] => {
    if (typeof entry === 'string') return [...new Set([entry, entry.trim()])];
    if (!isJsonObject(entry)) return [entry];
    const [[operator, operand]] = Object.entries(entry);
    if (!['equals-ignore-case', 'wildcard', 'none-of', 'anything-but'].includes(operator)) return [entry];
    const isPartial = (each: Json): boolean =>
      operator === 'wildcard' && String(each).replace(/\\./gs, '').includes('*');
    return [
      { [operator]: [operand].flat().flatMap((each) => (isPartial(each) ? each : withTrimmedTwins([each]))) },
    ];
  });
}

/** The same choice, in which the branches that test only one field have become one branch for each field. */
function mergedBranches(branches: readonly JsonObject[]): JsonObject[] {
  const [lists, others] = [new Map<string, Json[]>(), [] as JsonObject[]];
  for (const branch of branches) {
    const keys: string[] = [];
    let inner: Json = branch;
    while (isJsonObject(inner) && Object.keys(inner).length === 1 && !('$or' in inner)) {
      const [[key, value]]: [string, Json][] = Object.entries(inner);
      keys.push(key);
      inner = value;
    }
    if (Array.isArray(inner)) lists.set(keys.join('.'), [...(lists.get(keys.join('.')) ?? []), ...inner]);
    else others.push(branch);
  }
  return [...[...lists].map(([path, list]) => ({ [path]: list })), ...others];
}

/** `locate` gives the SQL for the JSON at a path, whose dotted keys have been split. */
export function patternSql(pattern: JsonObject | undefined, locate: (path: string[]) => string): string {
  let fieldCount = 0;
  const objectSql = (object: JsonObject, at: string[]): string => {
    const parts = Object.entries(object).map(([key, value]) => {
      if (key === '$or' && Array.isArray(value) && value.every(isJsonObject)) {
        const branches = mergedBranches(value).map((branch) => objectSql(branch, at));
        return joined('OR', branches);
      }
      const path = [...at, ...key.normalize().split('.')];
      if (!Array.isArray(value)) return objectSql(value as JsonObject, path);
      if (++fieldCount > MAX_FIELDS) throw new UnsupportedError(`it tests over ${MAX_FIELDS} fields`);
      return fieldSql(locate(path), path[0] === 'tags' ? withTrimmedTwins(value) : value);
    });
    return joined('AND', parts);
  };
  return objectSql(pattern ?? {}, []);
}

/** Finds a path in an event's fields, whose names may hold dots. `column` is their JSON. */
export function eventField(
  column: string,
  fields: Readonly<Record<string, string>>,
  path: readonly string[],
): string {
  const name = path.join('.');
  const declared = Object.keys(fields).find((field) => field.normalize() === name.normalize());
  if (
    declared !== undefined ||
    !Object.keys(fields).some((field) => name.startsWith(`${field.normalize()}.`))
  ) {
    return `json_extract(${column}, ${pointerTo(declared ?? name)})`;
  }
  // Such a path may run through arrays of objects, whose fields must then be found in one element.
  throw new UnsupportedError('it tests inside a json field');
}
