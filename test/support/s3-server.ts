import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { vi } from 'vitest';
import { choosePorts, LOOPBACK } from '../../infra/stack/ports.ts';
import type { Program } from '../../infra/stack/programs.ts';
import { provide } from '../../infra/stack/provide.ts';
import { Supervised } from '../../infra/stack/supervised.ts';
import { S3Bucket } from '../../shared/storage/s3-bucket.ts';
import { s3LocationOf } from '../../shared/storage/s3-location.ts';

const SEAWEEDFS: Program = {
  title: 'SeaweedFS',
  executable: 'weed',
  versionArgument: 'version',
  versionPattern: /version \S+ (\d+)\./,
  minimumMajor: 4,
  usualDirectories: () => [],
  condaPackage: 'seaweedfs',
  systemPackages: { 'apt-get': 'seaweedfs', dnf: 'seaweedfs', brew: 'seaweedfs' },
};

/** It serves buckets as hosts under this name, which a test must resolve to loopback itself. */
export const S3_DOMAIN = 's3.test';

const PORTS = ['master', 'volume', 'filer', 's3'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

/** A real S3 server on loopback, with one empty bucket. `env` holds the `WEIR_S3_*` settings for it. */
export async function startS3(bucketName) {
  const report = (line) => console.error(line);
  const command = await provide(SEAWEEDFS, { signal: new AbortController().signal, report });
  const directory = mkdtempSync(join(tmpdir(), 'weir-s3-'));
  const ports = await choosePorts(PORTS, {});
  const [accessKey, secretKey] = [randomUUID(), randomUUID()];
  const identities = [{ name: 'weir', credentials: [{ accessKey, secretKey }], actions: ['Admin'] }];
  writeFileSync(join(directory, 's3.json'), JSON.stringify({ identities }));
  const flags = {
    ...ports,
    dir: directory,
    ip: LOOPBACK,
    'ip.bind': LOOPBACK,
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 256,
    'volume.max': 64,
    'volume.preStopSeconds': 0,
    s3: true,
    's3.config': 's3.json',
    's3.domainName': S3_DOMAIN,
    's3.port.iceberg': 0,
    's3.localSocket': join(directory, 's3.sock'),
    'filer.localSocket': join(directory, 'filer.sock'),
  };
  const args = ['server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const server = new Supervised(
    {
      name: 'seaweedfs',
      command,
      args,
      cwd: directory,
      env: { HOME: directory },
      readyWhen: /Start Seaweed S3 API/,
    },
    { logDirectory: directory, report },
  );
  const env = {
    WEIR_S3_ENDPOINT: `http://${LOOPBACK}:${ports['s3.port']}`,
    WEIR_S3_ACCESS_KEY_ID: accessKey,
    WEIR_S3_SECRET_ACCESS_KEY: secretKey,
  };
  const bucket = new S3Bucket(s3LocationOf(`s3://${bucketName}`, env));
  const put = (key, Body) => bucket.client.send(new PutObjectCommand({ ...bucket.addressOf(key), Body }));
  async function stop() {
    await server.stop();
    rmSync(directory, { recursive: true, force: true });
  }
  try {
    await server.start();
    const patiently = (call) => vi.waitFor(call, { timeout: 60_000, interval: 250 });
    await patiently(() => bucket.client.send(new CreateBucketCommand({ Bucket: bucketName })));
    await patiently(() => put('ready', 'a volume takes writes'));
  } catch (error) {
    await stop();
    throw error;
  }
  return { env, bucket, put, stop };
}
