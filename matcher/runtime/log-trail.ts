import { decodeVersionedJson, encodeVersionedJson } from '../../shared/format-version.ts';
import type { LeaderTrail } from '../../shared/kafka/log.ts';

const VERSION = 1;

/** A checkpoint's entry for the leaders under which the shard read its log, by which a later cut is noticed. */
export const LOG_TRAIL_KEY = 'log-trail';

export interface LogTrail {
  topicId?: string;
  trail: LeaderTrail;
}

export const encodeLogTrail = (read: LogTrail): Buffer => Buffer.from(encodeVersionedJson(VERSION, read));

export function decodeLogTrail(value: Buffer | undefined): LogTrail {
  return value ? decodeVersionedJson("trail of a shard's log", VERSION, value.toString()) : { trail: [] };
}
