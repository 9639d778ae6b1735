import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { afterAll, describe, expect, it } from 'vitest';
import { s3LocationOf } from '../shared/storage/s3-location.ts';
import { isPartsArchive, packParts, unpackParts } from '../shared/tables/parts-archive.ts';
import { findDeliveries } from './deliveries.ts';
import { openInbox } from './inbox.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weir-inbox-'));
afterAll(() => rmSync(scratch, { recursive: true }));
const root = join(scratch, 'root');
const inbox = await openInbox(root, {});

function write(path, second) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), path);
  utimesSync(join(root, path), second, second);
}

const look = async (location) => findDeliveries(await inbox(location));

describe('a watched folder', () => {
  it('holds the deliveries that have a marker, in the order marked', async () => {
    const files = {
      'b/0.csv': 1,
      'b/1.csv': 2,
      'b/.0.crc': 9,
      'b/_SUCCESS': 2,
      'a.csv': 1,
      'a.csv.done': 3,
      'c/0.csv': 1,
      'd.csv': 1,
      'e/_SUCCESS': 1,
    };
    for (const [path, second] of Object.entries(files)) write(`crm/${path}`, second);
    const { complete, waiting } = await look('crm');
    expect(complete.map(({ name, parts }) => [name, parts.length])).toEqual([
      ['b', 2],
      ['a.csv', 1],
    ]);
    expect(await text(await complete[0].parts[1].open())).toBe('crm/b/1.csv');
    expect(waiting).toEqual(['c/0.csv', 'd.csv']);
  });

  it('has no delivery while one is being overwritten, and a new one afterwards', async () => {
    for (const name of ['0.csv', '_SUCCESS']) write(`same/${name}`, 1);
    const [first] = (await look('same')).complete;
    expect((await look('same')).complete[0].fingerprint).toBe(first.fingerprint);
    write('same/0.csv', 2);
    expect(await look('same')).toEqual({ complete: [], waiting: ['0.csv'] });
    write('same/_SUCCESS', 3);
    expect((await look('same')).complete[0].fingerprint).not.toBe(first.fingerprint);
  });

  it('is never read through a link that leaves the root', async () => {
    write('../outside/secret.csv', 1);
    write('linked/_SUCCESS', 2);
    symlinkSync(join(scratch, 'outside'), join(root, 'out'));
    symlinkSync(join(scratch, 'outside/secret.csv'), join(root, 'linked/0.csv'));
    for (const location of ['out', 'linked', '../outside']) {
      await expect(inbox(location)).rejects.toThrow('leads out of WEIR_WATCH_ROOT');
    }
    await expect(inbox('none')).rejects.toThrow('"none" cannot be read in WEIR_WATCH_ROOT: ENOENT');
  });
});

describe('a tar of parts', () => {
  const part = (name, bytes = 600) => ({
    name,
    bytes,
    open: async () => Readable.from([Buffer.alloc(600, 'x')]),
  });

  async function unpacked(parts, length) {
    const path = join(scratch, 'parts.tar');
    writeFileSync(path, (await buffer(packParts(parts))).subarray(0, length));
    expect(await isPartsArchive(path)).toBe(true);
    const folder = mkdtempSync(join(scratch, 'parts-'));
    await unpackParts(path, folder);
    return readdirSync(folder);
  }

  it('gives its parts by their own names, wherever it says they were', async () => {
    expect(
      await unpacked(['../x/0.csv', '../x/_SUCCESS', '../x/客户.csv'].map((name) => part(name))),
    ).toEqual(['0.csv', '客户.csv']);
  });

  it.each([
    [[part('a/0.csv'), part('b/1.csv')], undefined, 'is in another folder'],
    [[part('0.csv'), part('0.csv')], undefined, 'twice'],
    [[part('0.csv'), part('1.csv')], 1000, 'cut short'],
    [[part('0.csv'), part('1.csv')], 1536, 'cut short'],
    [[part('0.csv', 700)], undefined, 'mismatch'],
  ])('is refused, case %#', async (parts, length, cause) => {
    await expect(unpacked(parts, length)).rejects.toThrow(cause);
  });
});

it('takes an S3 location only with credentials, and an endpoint or region, that were given', () => {
  const keys = { WEIR_S3_ACCESS_KEY_ID: 'id', WEIR_S3_SECRET_ACCESS_KEY: 'secret' };
  expect(() => s3LocationOf('s3://b', {})).toThrow('needs WEIR_S3_ACCESS_KEY_ID');
  expect(() => s3LocationOf('s3://b', keys)).toThrow('needs WEIR_S3_ENDPOINT');
  const hosted = (location, WEIR_S3_ENDPOINT) => () =>
    s3LocationOf(location, { ...keys, WEIR_S3_ENDPOINT, WEIR_S3_ADDRESSING: 'virtual-host' });
  expect(hosted('s3://weir', 'http://127.0.0.1:9000')).toThrow('not an address');
  expect(hosted('s3://Weir_1', 'https://s3.test')).toThrow('which "Weir_1" is not');
  expect(hosted('s3://weir', 'https://weir.s3.test')).toThrow("without the bucket's name");
  expect(() => s3LocationOf('gs://b', keys)).toThrow('neither a directory nor');
  expect(s3LocationOf('s3://b/x/y/', { ...keys, WEIR_S3_REGION: 'r' })).toMatchObject({
    bucket: 'b',
    prefix: 'x/y/',
  });
});
