/** Prefixes or suffixes, each with a target. A value costs a look-up for each of their lengths that it reaches. */
export class AffixTable<Target> {
  private readonly part: 'prefix' | 'suffix';
  /** The shortest first. */
  private readonly byLength: { length: number; targets: Map<string, Target> }[] = [];
  size = 0;

  constructor(part: 'prefix' | 'suffix') {
    this.part = part;
  }

  get(text: string): Target | undefined {
    return this.byLength[this.placeOf(text)]?.targets.get(text);
  }

  /** The text must not be in the table yet. */
  set(text: string, target: Target): void {
    const [place, { length }] = [this.placeOf(text), text];
    if (this.byLength[place]?.length !== length)
      this.byLength.splice(place, 0, { length, targets: new Map() });
    this.byLength[place].targets.set(text, target);
    this.size++;
  }

  delete(text: string): void {
    const place = this.placeOf(text);
    if (!this.byLength[place]?.targets.delete(text)) return;
    if (this.byLength[place].targets.size === 0) this.byLength.splice(place, 1);
    this.size--;
  }

  collect(value: string, out: Target[]): void {
    for (const { length, targets } of this.byLength) {
      if (length > value.length) return;
      const start = this.part === 'suffix' ? value.length - length : 0;
      const target = targets.get(value.slice(start, start + length));
      if (target !== undefined) out.push(target);
    }
  }

  /** Where texts of this length are, or would be. */
  private placeOf(text: string): number {
    const place = this.byLength.findIndex(({ length }) => length >= text.length);
    return place < 0 ? this.byLength.length : place;
  }
}
