import { isIP } from 'node:net';
import { InputError } from '../input-error.ts';

export interface S3Settings {
  WEIR_S3_ENDPOINT?: string;
  WEIR_S3_ADDRESSING?: 'path' | 'virtual-host';
  WEIR_S3_REGION?: string;
  WEIR_S3_ACCESS_KEY_ID?: string;
  WEIR_S3_SECRET_ACCESS_KEY?: string;
}

export interface S3Location {
  bucket: string;
  /** Empty, or ending in a slash. */
  prefix: string;
  endpoint: string | undefined;
  isBucketInPath: boolean;
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string };
}

/** The library would fall back to the path in silence, and the server's refusal would not say why. */
function checkVirtualHost(bucket: string, host: string): void {
  const refuse = (need: string): InputError =>
    new InputError(`WEIR_S3_ADDRESSING=virtual-host needs ${need}`);
  if (isIP(host) || host.startsWith('[')) throw refuse('a name in WEIR_S3_ENDPOINT, and not an address');
  if (!/^[a-z\d][a-z\d-]{1,61}[a-z\d]$/.test(bucket))
    throw refuse(`a bucket of 3 to 63 small letters, digits and dashes, which "${bucket}" is not`);
  if (host.startsWith(`${bucket}.`)) throw refuse(`WEIR_S3_ENDPOINT without the bucket's name, "${bucket}."`);
}

/** Undefined if `location` is a directory. */
export function s3LocationOf(location: string, settings: S3Settings): S3Location | undefined {
  if (!/^\w+:\/\//.test(location)) return undefined;
  const [, bucket, path] = /^s3:\/\/([\w.-]+)(?:\/+(.*?))?\/*$/.exec(location) ?? [];
  if (!bucket) throw new InputError(`"${location}" is neither a directory nor s3://BUCKET/PREFIX`);
  const { WEIR_S3_ENDPOINT: endpoint, WEIR_S3_REGION: region } = settings;
  const { WEIR_S3_ACCESS_KEY_ID: accessKeyId, WEIR_S3_SECRET_ACCESS_KEY: secretAccessKey } = settings;
  if (!accessKeyId || !secretAccessKey) {
    throw new InputError(`${location} needs WEIR_S3_ACCESS_KEY_ID and WEIR_S3_SECRET_ACCESS_KEY`);
  }
  // So that a forgotten endpoint does not send personal data to Amazon.
  if (!endpoint && !region) {
    throw new InputError(`${location} needs WEIR_S3_ENDPOINT or, for Amazon's own S3, WEIR_S3_REGION`);
  }
  const { WEIR_S3_ADDRESSING: addressing = endpoint ? 'path' : 'virtual-host' } = settings;
  if (endpoint && addressing === 'virtual-host') checkVirtualHost(bucket, new URL(endpoint).hostname);
  const credentials = { accessKeyId, secretAccessKey };
  return {
    bucket,
    prefix: path ? `${path}/` : '',
    endpoint,
    isBucketInPath: addressing === 'path',
    region: region || 'us-east-1',
    credentials,
  };
}
