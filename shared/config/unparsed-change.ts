/** A fence's change may take megabytes, and the relay only passes it on. So its value is parsed only if it is read. */
import type { Change } from './change.ts';

const valueTexts = new WeakMap<Change, string>();

/** `valueText` is what `JSON.stringify` made of the value. */
export function unparsedChange({ number, kind, key }: Omit<Change, 'value'>, valueText: string): Change {
  let value: unknown;
  const change = {
    number,
    kind,
    key,
    get value() {
      value ??= JSON.parse(valueText);
      return value;
    },
  } as Change;
  valueTexts.set(change, valueText);
  return change;
}

export const isUnparsed = (change: Change): boolean => valueTexts.has(change);

export const valueTextOf = (change: Change): string => valueTexts.get(change) ?? JSON.stringify(change.value);
