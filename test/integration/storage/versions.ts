/** Erasing in a bucket that keeps what is deleted. */
import {
  CreateBucketCommand,
  CreateMultipartUploadCommand,
  DeleteBucketPolicyCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectVersionsCommand,
  PutBucketPolicyCommand,
  PutBucketVersioningCommand,
  PutObjectLegalHoldCommand,
  PutObjectLockConfigurationCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { beforeAll, describe, expect, test } from 'vitest';
import { sweepStorage } from '../../../gateway/sync/jobs/sweep-storage.ts';
import { checkStorage } from '../../../infra/doctor/check-storage.ts';
import { removeRemnantsOfPeople } from '../../../shared/jobs/storage-folders.ts';
import { openStorage } from '../../../shared/storage/open-store.ts';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';

let s3, weir, db, store;

const send = (command) => s3.bucket.client.send(command);

const keepVersions = (Bucket) =>
  send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));

const deny = (Bucket) => {
  const Action = ['s3:DeleteObjectVersion', 's3:ListBucketVersions'];
  const Resource = [`arn:aws:s3:::${Bucket}`, `arn:aws:s3:::${Bucket}/*`];
  const Statement = [{ Effect: 'Deny', Principal: '*', Action, Resource }];
  return send(
    new PutBucketPolicyCommand({ Bucket, Policy: JSON.stringify({ Version: '2012-10-17', Statement }) }),
  );
};

async function versionedBucket(Bucket, options = {}) {
  await send(new CreateBucketCommand({ Bucket, ...options }));
  await keepVersions(Bucket);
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

/** `cluster` gives one that runs on a bucket without versioning. It is left with versioning. */
export function describeVersionedBuckets(cluster) {
  describe('in a bucket that keeps versions', () => {
    beforeAll(() => {
      ({ s3, weir, db, store } = cluster());
    });

    test('an erasure leaves the subject in none, and fails for as long as it may not remove them', async () => {
      const [Bucket, subject] = [s3.bucket.name, 'someone-to-forget'];
      async function versionsNamingIt() {
        const { Versions } = await send(new ListObjectVersionsCommand({ Bucket }));
        const keys = [];
        for (const { Key, VersionId } of Versions) {
          const { Body } = await send(new GetObjectCommand({ Bucket, Key, VersionId }));
          if (Buffer.from(await Body.transformToByteArray()).includes(subject)) keys.push(Key);
        }
        return keys;
      }
      const erase = () => ok(weir.admin.post('/v1/erasures', { subjects: [subject] }));
      await keepVersions(Bucket);
      await deny(Bucket);
      await weir.upload('/v1/tag-sets/versioned?key=id', `id,shoe\n${subject},41\nanother,42`);
      const { job } = await erase();
      await eventually(async () =>
        expect(await ok(weir.admin.get(`/v1/jobs/${job}`))).toMatchObject({
          status: 'failed',
          error: expect.stringMatching(/storage will keep copies.*s3:DeleteObjectVersion/),
        }),
      );

      await send(new DeleteBucketPolicyCommand({ Bucket }));
      expect(await eventually(versionsNamingIt)).not.toEqual([]);
      await weir.untilSucceeded(await erase());
      await db.query("UPDATE stored_versions SET retired_at = retired_at - interval '1 hour'");
      await sweepStorage(db, store, Number.MAX_SAFE_INTEGER);
      await eventually(async () => expect(await versionsNamingIt()).toEqual([]));
    });

    test('a removal leaves no version and no marker, and spares a file whose key begins alike', async () => {
      const { store, put, held, settings } = await versionedBucket('removal');
      for (const key of ['tag-set/a-1/shard-0', 'tag-set/a-1/shard-0', 'tag-set/a-10/shard-0'])
        await put(key);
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
      await send(new CreateBucketCommand({ Bucket: 'plain' }));
      await Promise.all(['denied', 'plain'].map(deny));
      for (const { settings } of [retained, denied])
        expect(await faultsOf(settings)).toEqual([
          expect.stringMatching(/^cannot remove a file for good.*DeleteObjectVersion/),
        ]);
      expect(await faultsOf({ ...s3.env, WEIR_STORAGE: 's3://plain' })).toEqual([]);
    });
  });
}
