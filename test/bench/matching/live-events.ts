import { events } from './workload.ts';

const MAX_RECORD_BYTES = 170;
const STAMP = 2e12;
let prepared;

function prepare(size, count) {
  const bytes = Buffer.allocUnsafe(count * MAX_RECORD_BYTES);
  const [ends, stampEnds, agesMs, partitions] = Array.from({ length: 4 }, () => new Uint32Array(count));
  let [index, end] = [0, 0];
  for (const { value, ts, partition } of events({ ...size, events: count }, () => STAMP)) {
    stampEnds[index] = end + value.indexOf(',"cell"');
    end += bytes.latin1Write(value, end);
    [ends[index], agesMs[index], partitions[index]] = [end, STAMP - ts, partition];
    index++;
  }
  return { size, count, bytes, ends, stampEnds, agesMs, partitions };
}

/** The workload's events, made beforehand and dated as they are taken: making them live would use most of a core. */
export function liveEvents(size, count) {
  if (prepared?.size !== size || prepared.count !== count) prepared = prepare(size, count);
  const { bytes, ends, stampEnds, agesMs, partitions } = prepared;
  let taken = 0;
  const next = (nowMs) => {
    const index = taken++ % count;
    for (let at = stampEnds[index], rest = nowMs - agesMs[index]; rest > 0; rest = Math.floor(rest / 10))
      bytes[--at] = 48 + (rest % 10);
    return {
      partition: partitions[index],
      key: null,
      value: bytes.subarray(index === 0 ? 0 : ends[index - 1], ends[index]),
    };
  };
  return {
    take(length) {
      const nowMs = Date.now();
      return Array.from({ length }, () => next(nowMs));
    },
  };
}
