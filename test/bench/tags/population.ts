/** Subjects and their tags as a pure function of a seed, so that any answer can be checked without a copy. */
import { mix32 } from '../../../shared/subject.ts';

const FIRST_SUBJECT = 13_000_000_000;
/** Not consecutive, as real numbers are not. */
const SUBJECT_STEP = 59;
const CHUNK_BYTES = 2 ** 16;
const MISSING_ONE_IN = 32;
const COMMA = 44;
const LINE_FEED = 10;

const texts = (stem, count) => Array.from({ length: count }, (_, i) => `${stem}${i}`);
const numbers = (count, divisor = 1) => Array.from({ length: count }, (_, i) => i / divisor);

/** What an operator's table usually holds. Each value is equally likely, which is the worst case for size. */
const USUAL = Object.entries({
  gender: ['F', 'M'],
  roaming: ['yes', 'no'],
  broadband: ['yes', 'no'],
  student: numbers(2),
  contract: numbers(2),
  rat: ['3G', '4G', '5G'],
  stars: numbers(8),
  segment: texts('s', 12),
  province: texts('p', 31),
  city: texts('城市', 340),
  plan: texts('plan', 120),
  brand: texts('b', 60),
  model: texts('m', 4000),
  job: texts('j', 20),
  age: numbers(90),
  tenure: numbers(300),
  credit: numbers(1000),
  minutes: numbers(3000),
  spend: numbers(50_000, 100),
  megabytes: numbers(200_000),
}).map(([name, values]) => {
  const cells = values.map((value) => Buffer.from(String(value)));
  const starts = new Uint32Array(cells.length + 1);
  for (const [i, cell] of cells.entries()) starts[i + 1] = starts[i] + cell.length;
  return { name, values, starts, bytes: Buffer.concat(cells) };
});

export const subjectAt = (index) => String(FIRST_SUBJECT + index * SUBJECT_STEP);

export function population({ subjects, tagCount, seed }) {
  const columns = Array.from({ length: tagCount }, (_, i) => {
    const usual = USUAL[i % USUAL.length];
    return {
      values: usual.values,
      starts: usual.starts,
      bytes: usual.bytes,
      name: i < USUAL.length ? usual.name : `${usual.name}${i}`,
      salt: mix32(mix32(seed) + i) | 0,
    };
  });
  /** -1 for a missing tag. */
  function choice(mixedIndex, { salt, values }) {
    const draw = mix32(mixedIndex ^ salt) >>> 2;
    return (draw & (MISSING_ONE_IN - 1)) === 0 ? -1 : ((draw >>> 5) * values.length * 2 ** -25) | 0;
  }

  /** Writes one row, and returns where it ends. */
  function writeRow(chunk, start, index) {
    let at = start + chunk.latin1Write(subjectAt(index), start);
    const mixedIndex = mix32(index) | 0;
    for (const column of columns) {
      chunk[at++] = COMMA;
      const value = choice(mixedIndex, column);
      if (value < 0) continue;
      const { starts, bytes } = column;
      for (let i = starts[value]; i < starts[value + 1]; i++) chunk[at++] = bytes[i];
    }
    chunk[at] = LINE_FEED;
    return at + 1;
  }

  return {
    subjects,
    names: columns.map(({ name }) => name),

    tagsAt(index, count = tagCount) {
      const picks = columns
        .slice(0, count)
        .map((column) => [column.name, column.values[choice(mix32(index), column)]]);
      return Object.fromEntries(picks.filter(([, value]) => value !== undefined));
    },

    *csv() {
      yield Buffer.from(`msisdn,${this.names}\n`);
      for (let index = 0; index < subjects; ) {
        const chunk = Buffer.allocUnsafe(CHUNK_BYTES + 16 * (tagCount + 1));
        let at = 0;
        while (at < CHUNK_BYTES && index < subjects) at = writeRow(chunk, at, index++);
        yield chunk.subarray(0, at);
      }
    },
  };
}
