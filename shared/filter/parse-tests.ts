import { composed } from '../composed-text.ts';
import { InputError, type InputPath } from '../input-error.ts';
import { isJsonObject } from '../json.ts';
import { comparable, isScalar, type Scalar } from './document.ts';
import { blockBits } from './ip-address.ts';
import { parseNumeric } from './parse-numeric.ts';
import { type Test, type TextPart, viewOf } from './value-test.ts';
import { splitWildcard, Wildcard } from './wildcard.ts';

type OperatorParser = (operand: unknown, at: InputPath) => Test;

const OPERATORS = new Map<string, OperatorParser>([
  ['prefix', (operand, at) => parseAffix('prefix', operand, at)],
  ['suffix', (operand, at) => parseAffix('suffix', operand, at)],
  ['equals-ignore-case', (operand, at) => parseCaseless('whole', operand, at)],
  ['wildcard', parseWildcard],
  ['numeric', parseNumeric],
  ['cidr', parseCidr],
  ['exists', parseExists],
  ['anything-but', parseAnythingBut],
  ['none-of', parseNoneOf],
]);

const EXCLUDING_OPERATORS = ['prefix', 'suffix', 'equals-ignore-case', 'wildcard'];

export function isOperator(name: string): boolean {
  return OPERATORS.has(name);
}

/** Reads a field's list of values and operators. */
export function parseTests(list: readonly unknown[], at: InputPath): Test[] {
  const values = new Set<Scalar>();
  const tests: Test[] = [];
  for (const [i, entry] of nonEmpty(list, at).entries()) {
    if (isJsonObject(entry)) {
      const [name, operand] = onlyEntry(entry, [...at, i]);
      tests.push(parseOperator(name, operand, [...at, i, name]));
    } else if (isScalar(entry)) values.add(comparable(entry));
    else throw new InputError('Expected text, a number, true, false, null or an operator', [...at, i]);
  }
  return values.size > 0 ? [{ kind: 'equals', values, at }, ...tests] : tests;
}

/**
 * For a field whose values may have been trimmed: a whole text with spaces at its ends also stands for the
 * text without them.
 */
export function alsoTrimmed(tests: readonly Test[]): Test[] {
  return tests.flatMap((test): Test | Test[] => {
    switch (test.kind) {
      case 'equals': {
        const trimmed = [...test.values].map((value) => (typeof value === 'string' ? value.trim() : value));
        return { ...test, values: new Set([...test.values, ...trimmed]) };
      }
      case 'text':
        return test.part === 'whole' && test.text !== test.text.trim()
          ? [test, { ...test, text: test.text.trim() }]
          : test;
      case 'anything-but':
      case 'none-of':
        return { ...test, excluded: alsoTrimmed(test.excluded) };
      default:
        return test;
    }
  });
}

function parseOperator(name: string, operand: unknown, at: InputPath): Test {
  const parse = OPERATORS.get(name);
  if (parse) return parse(operand, at);
  throw new InputError(
    `Unknown operator ${JSON.stringify(name)}: use ${[...OPERATORS.keys()].join(', ')}`,
    at,
  );
}

function parseAffix(part: TextPart, operand: unknown, at: InputPath): Test {
  if (!isJsonObject(operand)) return { kind: 'text', view: 'exact', part, text: textOf(operand, at), at };
  const [name, text] = onlyEntry(operand, at);
  if (name === 'equals-ignore-case') return parseCaseless(part, text, [...at, name]);
  throw new InputError(`"${part}" takes text, or {"equals-ignore-case": text}`, at);
}

function parseCaseless(part: TextPart, operand: unknown, at: InputPath): Test {
  return { kind: 'text', view: 'caseless', part, text: viewOf(textOf(operand, at), 'caseless') ?? '', at };
}

function parseWildcard(operand: unknown, at: InputPath): Test {
  const pieces = splitWildcard(textOf(operand, at), at);
  if (pieces.length === 1) return { kind: 'text', view: 'exact', part: 'whole', text: pieces[0], at };
  return { kind: 'wildcard', wildcard: new Wildcard(pieces), at };
}

function parseCidr(operand: unknown, at: InputPath): Test {
  const text = blockBits(textOf(operand, at));
  if (text) return { kind: 'text', view: 'address', part: 'prefix', text, at };
  throw new InputError('"cidr" takes a block such as "10.0.0.0/24" or "2001:db8::/32"', at);
}

function parseExists(operand: unknown, at: InputPath): Test {
  if (typeof operand !== 'boolean') throw new InputError('"exists" takes true or false', at);
  const exists: Test = { kind: 'exists', at };
  return operand ? exists : { kind: 'none-of', excluded: [exists], at };
}

function parseAnythingBut(operand: unknown, at: InputPath): Test {
  if (isJsonObject(operand)) return { kind: 'anything-but', excluded: parseExclusions(operand, at), at };
  const values = Array.isArray(operand) ? nonEmpty(operand, at) : [operand];
  if (!['string', 'number'].some((type) => values.every((value) => typeof value === type))) {
    throw new InputError('"anything-but" takes text, a number, or a list of only text or only numbers', at);
  }
  return { kind: 'anything-but', excluded: parseTests(values, at), at };
}

function parseExclusions(operator: object, at: InputPath): Test[] {
  const [name, operand] = onlyEntry(operator, at);
  const operandAt = [...at, name];
  if (!EXCLUDING_OPERATORS.includes(name)) {
    throw new InputError(`Within "anything-but", use ${EXCLUDING_OPERATORS.join(', ')}`, operandAt);
  }
  const parse = (text: unknown, textAt: InputPath): Test => {
    if (textOf(text, textAt) === '' && (name === 'prefix' || name === 'suffix')) {
      throw new InputError(`An empty ${name} would exclude all text`, textAt);
    }
    return parseOperator(name, text, textAt);
  };
  if (!Array.isArray(operand)) return [parse(operand, operandAt)];
  return nonEmpty(operand, operandAt).map((text, i) => parse(text, [...operandAt, i]));
}

function parseNoneOf(operand: unknown, at: InputPath): Test {
  if (!Array.isArray(operand) || !operand.every(isScalar)) {
    throw new InputError('"none-of" takes a list of text, numbers, true, false or null', at);
  }
  return { kind: 'none-of', excluded: parseTests(operand, at), at };
}

function onlyEntry(operator: object, at: InputPath): [string, unknown] {
  const entries = Object.entries(operator);
  if (entries.length !== 1) throw new InputError('An operator is an object with exactly one key', at);
  return entries[0];
}

function nonEmpty(list: readonly unknown[], at: InputPath): readonly unknown[] {
  if (list.length === 0) throw new InputError('A list cannot be empty', at);
  return list;
}

function textOf(operand: unknown, at: InputPath): string {
  if (typeof operand !== 'string') throw new InputError('Expected text', at);
  return composed(operand);
}
