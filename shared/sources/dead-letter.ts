import type { OutgoingRecord } from '../kafka/log.ts';
import { MAX_RECORD_BYTES } from './record-decoder.ts';

export interface DeadLetter {
  source: string;
  topic: string;
  partition: number;
  offset: number;
  reason: string;
  value: Buffer;
}

/** The original bytes as the value, so that they can be sent again as they were; the rest in headers. */
export function encodeDeadLetter({
  source,
  topic,
  partition,
  offset,
  reason,
  value,
}: DeadLetter): OutgoingRecord {
  return {
    key: `${source}/${topic}/${partition}/${offset}`,
    value: value.subarray(0, MAX_RECORD_BYTES),
    headers: {
      'weir-version': '1',
      'weir-reason': reason,
      'weir-source': source,
      'weir-topic': topic,
      'weir-partition': String(partition),
      'weir-offset': String(offset),
    },
  };
}
