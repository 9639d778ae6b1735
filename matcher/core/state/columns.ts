type NumberColumn = Float64Array | Int32Array | Uint32Array | Uint8Array;

/** Each copy is fresh memory, which is dear, so a short column grows by a half. A long one would waste too much. */
export const grownLength = (index: number): number =>
  64 + index + Math.ceil(Math.max(index / 6, Math.min(index / 2, 4096)));

/** Returns `column` if it has a cell at `index`, or else a larger copy whose new cells hold `blank`. */
export function withRoomFor<Column extends NumberColumn>(column: Column, index: number, blank = 0): Column {
  if (index < column.length) return column;
  const larger = new (column.constructor as new (length: number) => Column)(grownLength(index));
  larger.set(column);
  if (blank !== 0) larger.fill(blank, column.length);
  return larger;
}

/** Sets a cell of a plain array without leaving holes, which would turn the array into a slow dictionary. */
export function setDense<Value>(column: Value[], index: number, value: Value, blank: Value): void {
  while (column.length < index) column.push(blank);
  column[index] = value;
}

/** Hands out row numbers, reusing freed ones first, so that columns stay as short as the peak. */
export class RowAllocator {
  /** Every row in use is below this. */
  end = 0;
  private readonly free: number[] = [];

  take(): number {
    return this.free.pop() ?? this.end++;
  }

  release(row: number): void {
    this.free.push(row);
  }

  /** Takes a particular free row while restoring. It is quick only for one near the end, or beyond it. */
  claim(row: number): void {
    if (row < this.end) {
      this.free.splice(this.free.lastIndexOf(row), 1);
      return;
    }
    while (this.end < row) this.free.push(this.end++);
    this.end = row + 1;
  }
}
