import { parse } from 'lossless-json';

/** The values of a JSON array, as text with every digit. Undefined if the cell is not an array of scalars. */
export function arrayItemsOf(cell: string): string[] | undefined {
  let items: unknown;
  try {
    items = parse(cell, null, (digits) => digits);
  } catch {
    return undefined;
  }
  if (!Array.isArray(items)) return undefined;
  const present = items.filter((item) => item !== null);
  return present.some((item) => typeof item === 'object') ? undefined : filled(present.map(String));
}

export const separatedItemsOf = (cell: string, separator: string): string[] => filled(cell.split(separator));

const filled = (items: string[]): string[] => items.map((item) => item.trim()).filter((item) => item !== '');
