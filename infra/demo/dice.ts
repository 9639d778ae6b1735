import { mix32 } from '../../shared/subject.ts';

/**
 * Chance with no memory: a seed and a question always give the same answer, whatever was asked before.
 * So any moment of the city can be worked out by itself.
 */
export class Dice {
  private readonly seed: number;

  constructor(seed: number) {
    this.seed = seed;
  }

  /** Independent dice for one of many: a person, a day, a turn. */
  of(number: number): Dice {
    return new Dice(mix32(mix32(this.seed + 0x9e3779b9) ^ number));
  }

  /** From 0 up to, but not including, 1. */
  fraction(question: string): number {
    let hash = this.seed;
    for (let i = 0; i < question.length; i++) hash = mix32(hash + question.charCodeAt(i));
    return hash / 2 ** 32;
  }

  chance(question: string, probability: number): boolean {
    return this.fraction(question) < probability;
  }

  /** A whole number, both ends included. */
  between(question: string, low: number, high: number): number {
    return low + Math.floor(this.fraction(question) * (high - low + 1));
  }

  pick<Item>(question: string, items: readonly Item[]): Item {
    return items[this.between(question, 0, items.length - 1)];
  }
}
