import { PieceFinder } from './piece-finder.ts';

/**
 * Pieces of text that come and go, each with a target, found by a value in which they occur.
 *
 * A finder cannot change, and building one for all pieces at every change would be slow. So there are several, each
 * over twice the size of the next. New pieces get a finder of their own, which takes in those that are not that large.
 */
export class PieceTable<Target> {
  private readonly targets = new Map<string, Target>();
  private finders: PieceFinder[] = [];
  /** In no finder yet. */
  private readonly added = new Set<string>();
  /** The finders go on finding these, until they outnumber the rest. */
  private deletedCount = 0;

  get size(): number {
    return this.targets.size;
  }

  get(piece: string): Target | undefined {
    return this.targets.get(piece);
  }

  set(piece: string, target: Target): void {
    this.targets.set(piece, target);
    this.added.add(piece);
  }

  delete(piece: string): void {
    this.targets.delete(piece);
    this.added.delete(piece);
    if (++this.deletedCount <= this.targets.size) return;
    this.deletedCount = 0;
    this.finders = [];
    for (const kept of this.targets.keys()) this.added.add(kept);
  }

  /** Appends the targets of the pieces that occur in the value. One that was deleted and set again may come twice. */
  collect(value: string, out: Target[]): void {
    if (this.added.size > 0) this.buildFinder();
    const found: string[] = [];
    for (const finder of this.finders) finder.find(value, found);
    for (const piece of found) {
      const target = this.targets.get(piece);
      if (target !== undefined) out.push(target);
    }
  }

  private buildFinder(): void {
    const { finders, added } = this;
    for (let last = finders.at(-1); last && last.pieces.length <= 2 * added.size; last = finders.at(-1)) {
      for (const piece of last.pieces) if (this.targets.has(piece)) added.add(piece);
      finders.pop();
    }
    finders.push(new PieceFinder(added));
    added.clear();
  }
}
