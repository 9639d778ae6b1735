/** The filters that a form can show, as its rows: one test for each field. Any other is edited as JSON. */

export type Pattern = Record<string, unknown>;

export interface Testable {
  /** `event` or `tags`, or empty for a filter that is on tags alone. */
  root: string;
  name: string;
  type: string;
}

export const TESTS = {
  'one-of': 'is one of',
  'none-of': 'is none of',
  range: 'is in the range',
  prefix: 'starts with',
  exists: 'is known',
} as const;

export interface Condition {
  field: Testable;
  test: keyof typeof TESTS;
  /** Values between commas, a prefix, or a range's start. */
  text: string;
  /** A range's end, which is left out. */
  below: string;
}

export const pathOf = ({ root, name }: Testable): string => (root ? `${root}.${name}` : name);

export const testsFor = ({ type }: Testable): Condition['test'][] =>
  type === 'number'
    ? ['range', 'one-of', 'none-of', 'exists']
    : type === 'string'
      ? ['one-of', 'none-of', 'prefix', 'exists']
      : ['one-of', 'exists'];

/** What is not of the field's type stays text, for the gateway to refuse by name. */
function typed(text: string, { type }: Testable): unknown {
  if (type === 'number' && Number.isFinite(Number(text))) return Number(text);
  return type === 'boolean' && /^(true|false)$/.test(text) ? text === 'true' : text;
}

function testsOf({ field, test, text, below }: Condition): unknown[] {
  const values = text.split(/[,，]/).flatMap((part) => (part.trim() === '' ? [] : typed(part.trim(), field)));
  if (test === 'range')
    return [{ numeric: [...(text ? ['>=', Number(text)] : []), ...(below ? ['<', Number(below)] : [])] }];
  return {
    'one-of': values,
    'none-of': [{ 'none-of': values }],
    prefix: [{ prefix: text }],
    exists: [{ exists: true }],
  }[test];
}

export function toPattern(conditions: readonly Condition[]): Pattern | undefined {
  const under = (root: string): Pattern =>
    Object.fromEntries(
      conditions.filter(({ field }) => field.root === root).map((each) => [each.field.name, testsOf(each)]),
    );
  const roots = new Set(conditions.map(({ field }) => field.root));
  if (roots.size === 0) return undefined;
  return roots.has('') ? under('') : Object.fromEntries([...roots].map((root) => [root, under(root)]));
}

function guess(field: Testable, tests: unknown): Condition {
  const [first] = Array.isArray(tests) ? tests : [];
  const row = (test: Condition['test'], text: unknown, below: unknown = ''): Condition => ({
    field,
    test,
    text: Array.isArray(text) ? text.join(', ') : String(text),
    below: String(below),
  });
  const bound = (operator: string): unknown =>
    first.numeric.includes(operator) ? first.numeric[first.numeric.indexOf(operator) + 1] : '';
  if (Array.isArray(first?.numeric)) return row('range', bound('>='), bound('<'));
  if (first?.['none-of']) return row('none-of', first['none-of']);
  if (first?.prefix) return row('prefix', first.prefix);
  return first?.exists ? row('exists', '') : row('one-of', tests);
}

/** Undefined unless the rows would give back exactly this pattern. */
export function toConditions(
  pattern: Pattern | undefined,
  fields: readonly Testable[],
): Condition[] | undefined {
  const rowsOf = (root: string, tests: unknown): Condition[] =>
    Object.entries(tests ?? {}).flatMap(([name, each]) =>
      fields.filter((field) => field.root === root && field.name === name).map((field) => guess(field, each)),
    );
  const rows =
    fields[0]?.root === ''
      ? rowsOf('', pattern)
      : Object.entries(pattern ?? {}).flatMap(([root, tests]) => rowsOf(root, tests));
  return JSON.stringify(toPattern(rows) ?? {}) === JSON.stringify(pattern ?? {}) ? rows : undefined;
}
