import type { Readable } from 'node:stream';
import { GetObjectCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import type { S3Location } from './s3-location.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const SILENCE_TIMEOUT_MS = 60_000;

export interface S3Object {
  /** Below the location's prefix. */
  key: string;
  bytes: number;
  writtenAtMs: number;
}

/** The objects below one prefix of a bucket. */
export class S3Bucket {
  readonly client: S3Client;
  readonly name: string;
  readonly prefix: string;

  constructor({ bucket, prefix, endpoint, isBucketInPath, region, credentials }: S3Location) {
    this.name = bucket;
    this.prefix = prefix;
    this.client = new S3Client({
      endpoint,
      region,
      credentials,
      // Left unset, these would be taken from the machine's AWS settings, and the last from its metadata service.
      ignoreConfiguredEndpointUrls: true,
      authSchemePreference: ['sigv4'],
      defaultsMode: 'standard',
      forcePathStyle: isBucketInPath,
      // Many compatible servers lack the newer checksums, and Weir's files carry their own.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_TIMEOUT_MS },
    });
  }

  addressOf(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.name, Key: this.prefix + key };
  }

  async objectsStartingWith(start: string): Promise<S3Object[]> {
    const objects: S3Object[] = [];
    const request = { Bucket: this.name, Prefix: this.prefix + start };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, request)) {
      for (const { Key = '', Size = 0, LastModified } of Contents) {
        objects.push({ key: Key.slice(this.prefix.length), bytes: Size, writtenAtMs: Number(LastModified) });
      }
    }
    return objects;
  }

  async open(key: string, Range?: string): Promise<{ body: Readable; bytes: number }> {
    const answer = await this.client.send(new GetObjectCommand({ ...this.addressOf(key), Range }));
    return { body: answer.Body as Readable, bytes: answer.ContentLength ?? 0 };
  }
}
