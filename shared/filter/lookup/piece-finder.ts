// Finds which of many pieces of text occur in a value, in one pass over the value (Aho and Corasick's automaton).
//
//   root ─h─▶ h ─e─▶ he*          A state is the start of some piece, and * marks a whole one. Where the next character
//     └──s──▶ s ─h─▶ sh ─e─▶ she*   leads nowhere, the state falls back to its longest ending that is a state: she to he.
//
// There is a state for each character of the pieces at most, whatever they are. States are numbered level by level,
// so a state's children are a run of numbers, in the order of their characters.

const ROOT = 0;

export class PieceFinder {
  /** Sorted. */
  readonly pieces: readonly string[];
  /** For each state: the character that leads to it, the start of its children, and where it falls back to. */
  private readonly codes: Uint16Array;
  private readonly firstChildren: Int32Array;
  private readonly fallbacks: Int32Array;
  /** For each state, the longest piece that it ends with, or -1. */
  private readonly longestPieces: Int32Array;
  /** For each piece: the longest other piece that it ends with, or -1; and the last search that found it. */
  private readonly shorterPieces: Int32Array;
  private readonly lastSearches: Float64Array;
  private searches = 0;

  /** No piece may be empty. */
  constructor(pieces: ReadonlySet<string>) {
    this.pieces = [...pieces].sort();
    const maxStates = this.pieces.reduce((sum, piece) => sum + piece.length, 1);
    this.codes = new Uint16Array(maxStates);
    this.firstChildren = new Int32Array(maxStates + 1);
    this.fallbacks = new Int32Array(maxStates);
    this.longestPieces = new Int32Array(maxStates).fill(-1);
    this.shorterPieces = new Int32Array(pieces.size);
    this.lastSearches = new Float64Array(pieces.size);
    this.addStates(maxStates);
  }

  /** Appends each piece that occurs in the value, once. */
  find(value: string, out: string[]): void {
    const { longestPieces, shorterPieces, lastSearches } = this;
    const search = ++this.searches;
    for (let at = 0, state = ROOT; at < value.length; at++) {
      state = this.next(state, value.charCodeAt(at));
      // A piece that was found before had its shorter ones found with it.
      for (let piece = longestPieces[state]; piece >= 0 && lastSearches[piece] !== search; ) {
        lastSearches[piece] = search;
        out.push(this.pieces[piece]);
        piece = shorterPieces[piece];
      }
    }
  }

  private next(from: number, code: number): number {
    const { codes, firstChildren, fallbacks } = this;
    for (let state = from; ; state = fallbacks[state]) {
      for (let low = firstChildren[state], high = firstChildren[state + 1]; low < high; ) {
        const middle = (low + high) >>> 1;
        if (codes[middle] === code) return middle;
        if (codes[middle] < code) low = middle + 1;
        else high = middle;
      }
      if (state === ROOT) return ROOT;
    }
  }

  /** A state's fallback lies on an earlier level, whose children are all known by then. */
  private addStates(maxStates: number): void {
    const { pieces, codes, firstChildren, fallbacks, longestPieces } = this;
    // For each state: its length, and the run of longer pieces that start with it.
    const [lengths, starts, ends] = [0, 0, 0].map(() => new Int32Array(maxStates));
    ends[ROOT] = pieces.length;
    let count = 1;
    for (let state = ROOT; state < count; state++) {
      firstChildren[state] = count;
      const length = lengths[state];
      for (let piece = starts[state]; piece < ends[state]; ) {
        const [child, code] = [count++, pieces[piece].charCodeAt(length)];
        codes[child] = code;
        lengths[child] = length + 1;
        fallbacks[child] = state === ROOT ? ROOT : this.next(fallbacks[state], code);
        longestPieces[child] = longestPieces[fallbacks[child]];
        if (pieces[piece].length === length + 1) {
          this.shorterPieces[piece] = longestPieces[child];
          longestPieces[child] = piece++;
        }
        starts[child] = piece;
        while (piece < ends[state] && pieces[piece].charCodeAt(length) === code) piece++;
        ends[child] = piece;
      }
    }
    firstChildren[count] = count;
  }
}
