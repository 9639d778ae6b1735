/**
 * A leader that is cut off from its controller is not told when it is deposed. It goes on answering that nothing is
 * new, and its own metadata agrees. So the end of a log is believed only if another broker has lately been heard on
 * who leads it.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';

/** Well under the time after which a partition counts as quiet. */
const LEASE_MS = 1000;

interface Witness {
  /** By topic, the wall clock when the last question that it answered was put. */
  heardAtMs: Map<string, number>;
  wanted: Set<string>;
  asking?: Promise<void>;
}

export class Witnesses {
  readonly #ask: (address: string, topics: string[]) => Promise<void>;
  readonly #byAddress = new Map<string, Witness>();

  /** `ask` gets one broker's metadata, and takes in any newer leader that it names. */
  constructor(ask: (address: string, topics: string[]) => Promise<void>) {
    this.#ask = ask;
  }

  haveSpoken(addresses: readonly string[], topic: string, atMs: number): boolean {
    return (
      addresses.length === 0 || addresses.some((address) => atMs - this.#heardAtMs(address, topic) < LEASE_MS)
    );
  }

  /** Asks those whose word is half spent. Each promise rejects if its broker does not answer. */
  renew(addresses: readonly string[], topic: string): Promise<void>[] {
    return addresses
      .filter((address) => Date.now() - this.#heardAtMs(address, topic) >= LEASE_MS / 2)
      .map((address) => this.#question(address, topic));
  }

  /** Resolves when one has answered, none will, or a lease's time has passed. */
  async hear(addresses: readonly string[], topic: string): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise((resolve) => {
      timer = setTimeout(resolve, LEASE_MS);
      Promise.any(this.renew(addresses, topic)).then(resolve, resolve);
    });
    clearTimeout(timer);
  }

  #heardAtMs(address: string, topic: string): number {
    return this.#byAddress.get(address)?.heardAtMs.get(topic) ?? 0;
  }

  /** One question at a time to each broker, about all the topics that are wanted by then. */
  #question(address: string, topic: string): Promise<void> {
    const witness: Witness = this.#byAddress.get(address) ?? { heardAtMs: new Map(), wanted: new Set() };
    this.#byAddress.set(address, witness);
    witness.wanted.add(topic);
    if (witness.asking) return witness.asking;
    witness.asking = (async () => {
      await nextTurn();
      const [topics, askedAtMs] = [[...witness.wanted], Date.now()];
      witness.wanted.clear();
      try {
        await this.#ask(address, topics);
        for (const each of topics) witness.heardAtMs.set(each, askedAtMs);
      } finally {
        witness.asking = undefined;
      }
    })();
    // Silence is an answer too, and nobody need be waiting for it.
    witness.asking.catch(() => {});
    return witness.asking;
  }
}
