import { decodeVersionedJson, encodeVersionedJson } from '../../shared/format-version.ts';
import { extendTrail } from '../../shared/kafka/leader-trail.ts';
import type { LeaderTrail } from '../../shared/kafka/log.ts';

const VERSION = 1;

/** A checkpoint's entry for the leaders under which the shard read its log, by which a later cut is noticed. */
export const LOG_TRAIL_KEY = 'log-trail';

export interface LogTrail {
  topicId?: string;
  trail: LeaderTrail;
}

export const encodeLogTrail = (read: LogTrail): Buffer => Buffer.from(encodeVersionedJson(VERSION, read));

/** While this stays the same, the shard has only read on under one leader, and the stored trail need not be replaced. */
export function leadersOf({ topicId, trail }: LogTrail): string {
  return JSON.stringify([topicId, trail.slice(0, -1), trail.at(-1)?.slice(0, 2)]);
}

/** `logOffset` is the checkpoint's, up to which the last leader's span has since grown. */
export function decodeLogTrail(value: Buffer | undefined, logOffset: number): LogTrail {
  if (!value) return { trail: [] };
  const { topicId, trail } = decodeVersionedJson<LogTrail>(
    "trail of a shard's log",
    VERSION,
    value.toString(),
  );
  return {
    topicId,
    trail: extendTrail(
      trail,
      trail.slice(-1).map(([epoch, start]) => [epoch, start, logOffset]),
    ),
  };
}
