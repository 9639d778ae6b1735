import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  paginateListParts,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { InputError } from '../input-error.ts';
import { S3Bucket } from './s3-bucket.ts';
import type { S3Location } from './s3-location.ts';
import { isLocked, isRefusal, removeOldVersions } from './s3-versions.ts';
import { withScratch } from './scratch.ts';
import { checkedKey, isStorageKey } from './storage-key.ts';
import type { ByteRange, Store, StoredFile } from './store.ts';

/** S3 takes 10,000 parts, which must cover the largest upload. */
const PART_BYTES = 32 * 2 ** 20;
const PARTS_AT_ONCE = 2;
const PROBES_FOLDER = 'probes';
const VERSIONS_ADVICE = 'Weir needs s3:ListBucketVersions, s3:DeleteObjectVersion and no object lock';

/** A write that is under way, or whose writer died. */
interface Unfinished {
  key: string;
  UploadId: string | undefined;
  startedAtMs: number;
}

function ignoreFinished(error: Error): void {
  if (error.name !== 'NoSuchUpload') throw error;
}

export class S3Store implements Store {
  readonly #bucket: S3Bucket;
  readonly #scratchFolder: string;

  constructor(location: S3Location, scratchFolder: string) {
    this.#bucket = new S3Bucket(location);
    this.#scratchFolder = scratchFolder;
  }

  async put(key: string, data: Uint8Array | Readable): Promise<void> {
    const params = { ...this.#bucket.addressOf(checkedKey(key)), Body: data };
    const { client } = this.#bucket;
    await new Upload({ client, params, partSize: PART_BYTES, queueSize: PARTS_AT_ONCE }).done();
  }

  async read(key: string, range?: ByteRange): Promise<Buffer> {
    if (range?.length === 0) return Buffer.alloc(0);
    const end = range && range.offset + range.length;
    const header = end && `bytes=${range.offset}-${end - 1}`;
    const { body, bytes } = await this.#bucket.open(checkedKey(key), header || undefined);
    // Filled as the chunks come, so that no single copy is long, in memory that typed arrays can view.
    const whole = Buffer.allocUnsafeSlow(bytes);
    let filled = 0;
    for await (const chunk of body) filled += (chunk as Buffer).copy(whole, filled);
    if (filled !== (range?.length ?? bytes)) throw new Error(`${key} ends before byte ${end ?? bytes}`);
    return whole;
  }

  async size(key: string): Promise<number> {
    const command = new HeadObjectCommand(this.#bucket.addressOf(checkedKey(key)));
    return (await this.#bucket.client.send(command)).ContentLength ?? 0;
  }

  async list(folder: string): Promise<StoredFile[]> {
    const start = `${checkedKey(folder)}/`;
    const files: StoredFile[] = await this.#bucket.objectsStartingWith(start);
    for (const upload of await this.#unfinished(start)) {
      const writtenAtMs = await this.#lastWriteMs(upload).catch(ignoreFinished);
      if (writtenAtMs) files.push({ key: upload.key, writtenAtMs });
    }
    return files.filter(({ key }) => isStorageKey(key));
  }

  async remove(key: string): Promise<void> {
    const isWithin = (other: string): boolean => other === key || other.startsWith(`${key}/`);
    for (const upload of await this.#unfinished(checkedKey(key)))
      if (isWithin(upload.key)) await this.#abort(upload);
    for (const object of await this.#bucket.objectsStartingWith(key))
      if (isWithin(object.key)) await this.#delete(object.key);
    // A refusal must not stop the removal of other files. `removeRemnants` tries again, and reports it.
    await removeOldVersions(this.#bucket, key, isWithin).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
    });
  }

  async removeRemnants(
    folders: readonly string[],
    idleSinceMs: number,
    due: readonly string[] = [],
  ): Promise<void> {
    const bucket = this.#bucket;
    const starts = folders.map((folder) => `${checkedKey(folder)}/`);
    for (const start of starts) {
      for (const upload of await this.#unfinished(start)) {
        const writtenAtMs = await this.#lastWriteMs(upload).catch(ignoreFinished);
        if (writtenAtMs && writtenAtMs < idleSinceMs) await this.#abort(upload);
      }
    }
    // Deleting a file shows whether the bucket keeps versions. One that does not needs no rights to them.
    const probe = `${PROBES_FOLDER}/${randomUUID()}`;
    await this.put(probe, Buffer.from('probe'));
    if (!(await this.#delete(probe))) return;
    let refusal: unknown;
    for (const start of [probe, ...starts]) {
      await removeOldVersions(bucket, start).catch((error: unknown) => {
        if (!isRefusal(error)) throw error;
        refusal = error;
      });
    }
    if (refusal)
      throw new InputError(`the bucket keeps old versions of files (${refusal}). ${VERSIONS_ADVICE}`);
    for (const start of due) {
      for (const { key } of await bucket.objectsStartingWith(start))
        if (await isLocked(bucket, key)) throw new InputError(`${key} is under an object lock`);
    }
  }

  withLocalFile<T>(key: string, use: (path: string) => Promise<T>): Promise<T> {
    return withScratch(this.#scratchFolder, async (folder) => {
      const path = join(folder, 'download');
      await writeFile(path, (await this.#bucket.open(checkedKey(key))).body);
      return use(path);
    });
  }

  /** Returns whether the bucket only put a marker on top of the file. */
  async #delete(key: string): Promise<boolean> {
    const answer = await this.#bucket.client.send(new DeleteObjectCommand(this.#bucket.addressOf(key)));
    return answer.DeleteMarker === true;
  }

  async #abort({ key, UploadId }: Unfinished): Promise<void> {
    const command = new AbortMultipartUploadCommand({ ...this.#bucket.addressOf(key), UploadId });
    await this.#bucket.client.send(command).catch(ignoreFinished);
  }

  async #unfinished(start: string): Promise<Unfinished[]> {
    const { client, name, prefix } = this.#bucket;
    const unfinished: Unfinished[] = [];
    for (let from = {}, isTruncated = true; isTruncated; ) {
      const page = await client.send(
        new ListMultipartUploadsCommand({ Bucket: name, Prefix: prefix + start, ...from }),
      );
      for (const { Key = '', UploadId, Initiated } of page.Uploads ?? [])
        unfinished.push({ key: Key.slice(prefix.length), UploadId, startedAtMs: Number(Initiated ?? 0) });
      from = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
      isTruncated = page.IsTruncated === true;
    }
    return unfinished;
  }

  async #lastWriteMs({ key, UploadId, startedAtMs }: Unfinished): Promise<number> {
    const request = { ...this.#bucket.addressOf(key), UploadId };
    let lastMs = startedAtMs;
    for await (const { Parts = [] } of paginateListParts({ client: this.#bucket.client }, request)) {
      lastMs = Math.max(lastMs, ...Parts.map(({ LastModified }) => Number(LastModified ?? 0)));
    }
    return lastMs;
  }
}
