import type { Change } from '../../../shared/config/change.ts';
import { RowAllocator } from '../state/columns.ts';

/**
 * Gives each fence a small number, so that all that the hot path needs of fences fits in a few short arrays.
 * A number is this worker's own and is never stored. It is reused once no config can see its fence.
 */
export class FenceNumbers {
  private readonly numbers = new Map<number, number>();
  private readonly serials: number[] = [];
  private readonly keys: string[] = [];
  /** By key. A deleted fence and its namesake may both be in use, by shards at different configs. */
  private readonly lives = new Map<string, { number: number; until: number }[]>();
  private readonly rows = new RowAllocator();
  /** Rises whenever a number may come to mean another fence. */
  generation = 0;

  /** Every number is below this. */
  get end(): number {
    return this.rows.end;
  }

  apply({ key, value, number: changeNumber }: Extract<Change, { kind: 'fence' }>): void {
    if (value !== null && this.numbers.has(value.serial)) return;
    const lives = this.lives.get(key) ?? [];
    for (const life of lives) life.until = Math.min(life.until, changeNumber);
    if (value === null) return;
    const number = this.rows.take();
    this.numbers.set(value.serial, number);
    this.serials[number] = value.serial;
    this.keys[number] = key;
    this.lives.set(key, [...lives, { number, until: Infinity }]);
  }

  has(serial: number): boolean {
    return this.numbers.has(serial);
  }

  of(serial: number): number {
    const number = this.numbers.get(serial);
    if (number === undefined) throw new Error(`no fence has the serial ${serial}`);
    return number;
  }

  named(key: string): number[] {
    return this.lives.get(key)?.map(({ number }) => number) ?? [];
  }

  serialOf(number: number): number {
    return this.serials[number];
  }

  keyOf(number: number): string {
    return this.keys[number];
  }

  forgetBefore(horizon: number): void {
    for (const [key, lives] of this.lives) {
      while (lives.length > 0 && lives[0].until <= horizon) {
        const [{ number }] = lives.splice(0, 1);
        this.numbers.delete(this.serials[number]);
        this.rows.release(number);
        this.generation++;
      }
      if (lives.length === 0) this.lives.delete(key);
    }
  }
}
