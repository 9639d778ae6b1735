export type StateWrite = readonly [key: string, value: Buffer | null];

/** A shard's copy of its changelog, on this machine. Losing it costs time, and nothing else. */
export interface LocalCopy {
  get(key: string): Promise<Buffer | undefined>;
  /** In the order of their keys. */
  entries(): AsyncIterable<[key: string, value: Buffer]>;
  /** All or none. */
  write(writes: readonly StateWrite[]): Promise<void>;
  close(): Promise<void>;
}

export interface LocalCopies {
  open(shardName: string): Promise<LocalCopy>;
  /** The copy must be closed. */
  destroy(shardName: string): Promise<void>;
}
