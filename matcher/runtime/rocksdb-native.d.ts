/** The part of rocksdb-native that Weir uses; the package has no types of its own. */
declare module 'rocksdb-native' {
  interface WriteBatch {
    tryPut(key: string, value: Buffer): void;
    tryDelete(key: string): void;
    flush(): Promise<void>;
    destroy(): void;
  }

  export default class RocksDB {
    constructor(path: string, options?: Record<string, unknown>);
    ready(): Promise<void>;
    get(key: string): Promise<Buffer | null>;
    iterator(range?: object, options?: { capacity?: number }): AsyncIterable<{ key: Buffer; value: Buffer }>;
    write(): WriteBatch;
    close(): Promise<void>;
  }
}
