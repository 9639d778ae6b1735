import type { Change, ConfigKind, ConfigOfKind } from '../../../shared/config/change.ts';
import { latestOf } from '../../../shared/config/latest.ts';
import { type Safeguard, type SafeguardType, safeguardKey } from '../../../shared/config/safeguard.ts';

const byName = (changes: readonly Change[]): Map<string, Change> =>
  new Map(changes.map((change) => [`${change.kind}/${change.key}`, change]));

/**
 * What happened after a backup, as Kafka tells it. The two agree on the changes before `fork`. If a gateway has run
 * on the restored database, that has changes of its own from there on.
 */
export class SinceBackup {
  readonly #fork: number;
  readonly #inKafka: Map<string, Change>;
  readonly #inBackup: Map<string, Change>;
  readonly #own: Map<string, Change>;

  constructor(stored: readonly Change[], published: readonly Change[], fork: number) {
    this.#fork = fork;
    this.#inKafka = byName(latestOf(published));
    this.#inBackup = byName(latestOf(stored.filter(({ number }) => number < fork)));
    this.#own = byName(stored.filter(({ number }) => number >= fork));
  }

  /** Kafka's version, if it was made after the backup. */
  newer<Kind extends ConfigKind>(kind: Kind, key: string): ConfigOfKind[Kind] | undefined {
    const change = this.#inKafka.get(`${kind}/${key}`);
    return change && change.number >= this.#fork ? (change.value as ConfigOfKind[Kind]) : undefined;
  }

  isDeleted(kind: ConfigKind, key: string): boolean {
    return this.#inBackup.has(`${kind}/${key}`) && !this.#inKafka.has(`${kind}/${key}`);
  }

  /** Whether it was changed on the restored database too, so that neither side has the last word. */
  isContested(kind: ConfigKind, key: string): boolean {
    return this.#own.has(`${kind}/${key}`) && this.newer(kind, key) !== undefined;
  }

  newerSafeguard<Type extends SafeguardType>(type: Type, id?: string): Safeguard<Type> | undefined {
    return this.newer('safeguard', safeguardKey(type, id)) as Safeguard<Type> | undefined;
  }

  newerOfKind(kind: ConfigKind): Change[] {
    return [...this.#inKafka.values()].filter(
      (change) => change.kind === kind && change.number >= this.#fork,
    );
  }
}
