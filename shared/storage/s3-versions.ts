/**
 * A bucket with versioning keeps what is deleted: a deletion only puts a marker on top of the file's versions.
 * Weir's files hold people, so it removes those versions too.
 */
import {
  DeleteObjectCommand,
  HeadObjectCommand,
  ListObjectVersionsCommand,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import type { S3Bucket } from './s3-bucket.ts';

const FORBIDDEN = 403;
const NOT_FOUND = 404;
const NOT_IMPLEMENTED = 501;

const statusOf = (error: unknown): number | undefined =>
  error instanceof S3ServiceException ? error.$metadata.httpStatusCode : undefined;

/** The server understood and said no, so trying again will not help. Servers differ in how they report a lock. */
export const isRefusal = (error: unknown): boolean =>
  [400, FORBIDDEN, 405, 409, NOT_IMPLEMENTED].includes(statusOf(error) ?? 0);

/** Removes every version but the current one of the files whose keys begin with `start` and pass `isChosen`. */
export async function removeOldVersions(
  { client, name: Bucket, prefix }: S3Bucket,
  start: string,
  isChosen: (key: string) => boolean = () => true,
): Promise<void> {
  type Entry = { Key?: string; VersionId?: string };
  const [versions, markers]: Entry[][] = [[], []];
  for (let from = {}, isTruncated = true; isTruncated; ) {
    const page = await client.send(
      new ListObjectVersionsCommand({ Bucket, Prefix: prefix + start, ...from }),
    );
    versions.push(...(page.Versions ?? []).filter(({ IsLatest }) => !IsLatest));
    markers.push(...(page.DeleteMarkers ?? []));
    from = { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker };
    isTruncated = page.IsTruncated === true;
  }
  // Markers go last, and stay over a version that stays: without its marker, the file would be back.
  const refusals = new Map<string, unknown>();
  for (const { Key = '', VersionId } of [...versions, ...markers]) {
    if (refusals.has(Key) || !isChosen(Key.slice(prefix.length))) continue;
    await client.send(new DeleteObjectCommand({ Bucket, Key, VersionId })).catch((error: unknown) => {
      if (isRefusal(error)) refusals.set(Key, error);
      else if (statusOf(error) !== NOT_FOUND) throw error;
    });
  }
  for (const error of refusals.values()) throw error;
}

/** Whether a retention period or a legal hold keeps the file from being removed. */
export async function isLocked(bucket: S3Bucket, key: string): Promise<boolean> {
  const head = await bucket.client.send(new HeadObjectCommand(bucket.addressOf(key))).catch((error) => {
    if (statusOf(error) !== NOT_FOUND) throw error;
  });
  return head?.ObjectLockLegalHoldStatus === 'ON' || Number(head?.ObjectLockRetainUntilDate) > Date.now();
}
