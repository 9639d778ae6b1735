/** One machine's local copies. Each is a list of write batches, so that a power cut can lose the last few. */
export class Disk {
  #batches = new Map();
  #corrupt = new Set();
  #failsUntilMs = 0;

  constructor(world) {
    this.world = world;
  }

  wipe() {
    this.#batches.clear();
  }

  corrupt() {
    this.#corrupt = new Set(this.#batches.keys());
  }

  loseUnsyncedWrites() {
    for (const batches of this.#batches.values()) batches.splice(-this.world.random.between(1, 3));
  }

  failFor(durationMs) {
    this.#failsUntilMs = this.world.nowMs + durationMs;
  }

  async probe() {
    if (this.world.nowMs < this.#failsUntilMs) throw new Error('the disk is read-only');
  }

  usedBytes = async () => 0;
  freeBytes = async () => 2 ** 40;

  async open(shard) {
    await this.probe();
    if (this.#corrupt.has(shard)) throw new Error('the copy is corrupt');
    const batches = this.#batches.get(shard) ?? [];
    this.#batches.set(shard, batches);
    const contents = () => new Map([...new Map(batches.flat())].filter(([, value]) => value !== null));
    return {
      get: async (key) => contents().get(key),
      async *entries() {
        yield* [...contents()].sort(([a], [b]) => (a < b ? -1 : 1));
      },
      write: async (writes) => {
        await new Promise((resolve) => setTimeout(resolve, this.world.random.between(1, 10)));
        await this.probe();
        batches.push(writes);
      },
      close: async () => {},
    };
  }

  async destroy(shard) {
    this.#batches.delete(shard);
    this.#corrupt.delete(shard);
  }
}
