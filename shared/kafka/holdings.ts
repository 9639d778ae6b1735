import type { Logger } from 'pino';
import { type Assignment, type Unit, unitKey } from './assignor.ts';

export interface UnitListener {
  onAssigned(unit: Unit): void;
  /** Called once for each `onAssigned`. After 'lost', another member may hold the unit already. */
  onRevoked(unit: Unit, how: 'handover' | 'lost'): Promise<void>;
}

interface Holding {
  unit: Unit;
  lost: boolean;
  releasing?: Promise<void>;
}

/** A member's units. One that is being handed over stays claimed until its owner has let go. */
export class Holdings {
  readonly #listener: UnitListener;
  readonly #onReleased: () => void;
  readonly #log: Logger;
  readonly #byKey = new Map<string, Holding>();

  constructor(listener: UnitListener, onReleased: () => void, log: Logger) {
    this.#listener = listener;
    this.#onReleased = onReleased;
    this.#log = log;
  }

  claims(): Unit[] {
    return [...this.#byKey.values()].filter(({ lost }) => !lost).map(({ unit }) => unit);
  }

  holds(unit: Unit): boolean {
    return this.#byKey.get(unitKey(unit))?.lost === false;
  }

  /** A unit that comes back while it is being released is taken up in the round that its release starts. */
  apply({ units, lost }: Assignment): void {
    const assigned = new Set(units.map(unitKey));
    const beaten = new Set(lost.map(unitKey));
    for (const [key, holding] of this.#byKey) {
      if (!assigned.has(key)) this.#release(holding, beaten.has(key) ? 'lost' : 'handover');
    }
    for (const unit of units) {
      if (this.#byKey.has(unitKey(unit))) continue;
      this.#byKey.set(unitKey(unit), { unit, lost: false });
      this.#listener.onAssigned(unit);
    }
  }

  async releaseAll(how: 'handover' | 'lost'): Promise<void> {
    await Promise.all([...this.#byKey.values()].map((holding) => this.#release(holding, how)));
  }

  #release(holding: Holding, how: 'handover' | 'lost'): Promise<void> {
    const { unit } = holding;
    holding.lost ||= how === 'lost';
    holding.releasing ??= Promise.resolve()
      .then(() => this.#listener.onRevoked(unit, how))
      .catch((error: unknown) => this.#log.error({ unit, cause: String(error) }, 'could not let go cleanly'))
      .then(() => {
        this.#byKey.delete(unitKey(unit));
        this.#onReleased();
      });
    return holding.releasing;
  }
}
