const KEY = /^[\w-][\w.-]*(\/[\w-][\w.-]*)*$/;

export const isStorageKey = (key: string): boolean => KEY.test(key);

export function checkedKey(key: string): string {
  if (!isStorageKey(key)) throw new Error(`${JSON.stringify(key)} is not a storage key`);
  return key;
}
