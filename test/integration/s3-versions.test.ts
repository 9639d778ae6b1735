/** Erasing in a bucket that keeps what is deleted. */
import {
  CreateBucketCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectVersionsCommand,
  PutBucketPolicyCommand,
  PutBucketVersioningCommand,
  PutObjectLegalHoldCommand,
  PutObjectLockConfigurationCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { checkStorage } from '../../infra/doctor/check-storage.ts';
import { removeRemnantsOfPeople } from '../../shared/jobs/storage-folders.ts';
import { openStorage } from '../../shared/storage/store.ts';
import { startS3 } from '../support/s3-server.ts';

let s3;
beforeAll(async () => {
  s3 = await startS3('plain');
});
afterAll(() => s3?.stop());

const send = (command) => s3.bucket.client.send(command);

async function versionedBucket(Bucket, options = {}) {
  await send(new CreateBucketCommand({ Bucket, ...options }));
  await send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  const settings = { ...s3.env, WEIR_STORAGE: `s3://${Bucket}` };
  const store = await openStorage(settings);
  return {
    settings,
    store,
    put: (key) => store.put(key, Buffer.from('13900000001')),
    /** As 0.1.0 removed a file. */
    mark: (Key) => send(new DeleteObjectCommand({ Bucket, Key })),
    async held() {
      const { Versions = [], DeleteMarkers = [] } = await send(new ListObjectVersionsCommand({ Bucket }));
      return [...Versions.map(({ Key }) => Key), ...DeleteMarkers.map(({ Key }) => `marker ${Key}`)].sort();
    },
  };
}

async function faultsOf(settings) {
  const faults = [];
  for await (const { grade, text } of checkStorage({ settings })) if (grade !== 'ok') faults.push(text);
  return faults;
}

test('a removal leaves no version and no marker, and spares a file whose key begins alike', async () => {
  const { store, put, held, settings } = await versionedBucket('removal');
  for (const key of ['tag-set/a-1/shard-0', 'tag-set/a-1/shard-0', 'tag-set/a-10/shard-0']) await put(key);
  await store.remove('tag-set/a-1');
  expect(await faultsOf(settings)).toEqual([]);
  expect(await held()).toEqual(['tag-set/a-10/shard-0']);
});

test("what 0.1.0 left goes too, with abandoned writes, but nothing in force or outside Weir's folders", async () => {
  const { store, put, mark, held } = await versionedBucket('leftovers');
  for (const key of ['uploads/old', 'archive/kept', 'archive/kept', 'inbox/theirs']) await put(key);
  for (const key of ['uploads/old', 'inbox/theirs']) await mark(key);
  const address = { Bucket: 'leftovers', Key: 'archive/cut' };
  const { UploadId } = await send(new CreateMultipartUploadCommand(address));
  await send(new UploadPartCommand({ ...address, UploadId, PartNumber: 1, Body: 'half' }));
  const unfinished = async () =>
    (await send(new ListMultipartUploadsCommand({ Bucket: 'leftovers' }))).Uploads ?? [];

  await removeRemnantsOfPeople(store);
  expect(await held()).toEqual(['archive/kept', 'inbox/theirs', 'marker inbox/theirs']);
  expect(await unfinished()).toHaveLength(1);
  await store.removeRemnants(['archive'], Date.now() + 2000);
  expect(await unfinished()).toEqual([]);
});

test('a legal hold is reported, before and after the removal of its file, which stays out of sight', async () => {
  const { store, put } = await versionedBucket('held', { ObjectLockEnabledForBucket: true });
  const Key = 'tag-set/a-1/shard-0';
  await put(Key);
  await send(new PutObjectLegalHoldCommand({ Bucket: 'held', Key, LegalHold: { Status: 'ON' } }));
  await expect(removeRemnantsOfPeople(store, ['tag-set/a-1'])).rejects.toThrow(
    `${Key} is under an object lock`,
  );
  await store.remove('tag-set/a-1');
  await expect(removeRemnantsOfPeople(store)).rejects.toThrow('the bucket keeps old versions');
  expect(await store.list('tag-set')).toEqual([]);
});

test('the doctor finds a retention period, and a missing right', async () => {
  const retained = await versionedBucket('retained', { ObjectLockEnabledForBucket: true });
  const Rule = { DefaultRetention: { Mode: 'COMPLIANCE', Days: 1 } };
  await send(
    new PutObjectLockConfigurationCommand({
      Bucket: 'retained',
      ObjectLockConfiguration: { ObjectLockEnabled: 'Enabled', Rule },
    }),
  );
  const denied = await versionedBucket('denied');
  const deny = (Bucket) => {
    const Action = ['s3:DeleteObjectVersion', 's3:ListBucketVersions'];
    const Resource = [`arn:aws:s3:::${Bucket}`, `arn:aws:s3:::${Bucket}/*`];
    const Statement = [{ Effect: 'Deny', Principal: '*', Action, Resource }];
    return send(
      new PutBucketPolicyCommand({ Bucket, Policy: JSON.stringify({ Version: '2012-10-17', Statement }) }),
    );
  };
  await Promise.all(['denied', 'plain'].map(deny));
  for (const { settings } of [retained, denied])
    expect(await faultsOf(settings)).toEqual([
      expect.stringMatching(/^cannot remove a file for good.*DeleteObjectVersion/),
    ]);
  expect(await faultsOf({ ...s3.env, WEIR_STORAGE: 's3://plain' })).toEqual([]);
});
