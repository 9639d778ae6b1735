import fc from 'fast-check';

const AWKWARD_TEXTS = [
  '',
  ' ',
  '\0',
  '\ud800',
  '__proto__',
  'constructor',
  "'; --",
  '%',
  '../..',
  '=1+1',
  '*',
  '9'.repeat(30),
  'x'.repeat(5000),
];
const TIMES = ['2026-05-01T00:00:00Z', '0000-01-01T00:00:00Z', '9999-12-31T23:59:59-23:59'];
const awkward = fc.oneof(
  fc.constantFrom(...AWKWARD_TEXTS, null, -1, 0.5, 1e300, 2 ** 53, true, [], {}),
  fc.jsonValue({ maxDepth: 2 }),
);

/** Values that mostly fit a JSON Schema, so that they get past validation, with here and there one that does not. */
export function valuesFor(schema, names, depth = 0) {
  const inner = (each) => valuesFor(each ?? {}, names, depth + 1);
  const fitting = () => {
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices) return fc.oneof(...choices.map(inner));
    if (schema.enum || 'const' in schema) return fc.constantFrom(...(schema.enum ?? [schema.const]));
    switch (depth > 6 ? undefined : schema.type) {
      case 'object': {
        if (!schema.properties)
          return fc.dictionary(fc.constantFrom(...names, '__proto__'), inner(schema.additionalProperties), {
            maxKeys: 2,
          });
        const members = Object.entries(schema.properties).map(([key, each]) => {
          const isRequired = schema.required?.includes(key);
          return [
            key,
            isRequired
              ? inner(each)
              : fc.oneof(
                  { arbitrary: fc.constant(undefined), weight: 3 },
                  { arbitrary: inner(each), weight: 1 },
                ),
          ];
        });
        return fc.record(Object.fromEntries(members));
      }
      case 'array':
        return fc.array(inner(schema.items), { minLength: Math.min(schema.minItems ?? 0, 3), maxLength: 3 });
      case 'string':
        return fc.constantFrom(
          ...(schema.format === 'date-time' ? TIMES : schema.pattern ? names : [...names, ...AWKWARD_TEXTS]),
        );
      case 'integer':
      case 'number':
        return fc.constantFrom(schema.minimum ?? 0, schema.maximum ?? 1e9, Math.max(1, schema.minimum ?? 1));
      case 'boolean':
        return fc.boolean();
      default:
        return awkward;
    }
  };
  return fc.oneof({ arbitrary: fitting(), weight: 15 }, { arbitrary: awkward, weight: 1 });
}
