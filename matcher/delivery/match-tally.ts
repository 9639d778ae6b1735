/** How many matches each subscription has in some place, and between which times. */
export class MatchTally {
  count = 0;
  /** By subscription serial. None is empty. */
  readonly runs = new Map<number, [firstMs: number, lastMs: number, count: number]>();

  add(serial: number, firstMs: number, lastMs: number, count: number): void {
    const run = this.runs.get(serial);
    this.count += count;
    if (run === undefined) return void this.runs.set(serial, [firstMs, lastMs, count]);
    run[0] = Math.min(run[0], firstMs);
    run[1] = Math.max(run[1], lastMs);
    run[2] += count;
  }

  addAll({ runs }: MatchTally): void {
    for (const [serial, run] of runs) this.add(serial, ...run);
  }

  /** The run keeps its times, which still take in all that are left. */
  removeOne(serial: number): void {
    const run = this.runs.get(serial);
    this.count--;
    if (run !== undefined && --run[2] === 0) this.runs.delete(serial);
  }
}
