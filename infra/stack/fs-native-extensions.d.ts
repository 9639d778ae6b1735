declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on an open file, held until the descriptor closes. False if it is held. */
  export function tryLock(descriptor: number): boolean;
}
