/** The ways of signing in to Kafka, for Weir's own cluster and for a source's. */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { z } from 'zod';

export const securityProtocol = z.enum(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL']);
export const saslMechanism = z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER']);

export const tokenExtensions = z
  .string()
  .regex(
    /^[A-Za-z]+=[!-+\--~]+(,[A-Za-z]+=[!-+\--~]+)*$/,
    'must be NAME=VALUE, or several with commas between',
  );

export function isCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

export const NOT_ITS_KEY = "must be the certificate's own key, in PEM with no password";

export function isKeyOf(certificatePem: string, keyPem: string): boolean {
  try {
    return new X509Certificate(certificatePem).checkPrivateKey(createPrivateKey(keyPem));
  } catch {
    return false;
  }
}
