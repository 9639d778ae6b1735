import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import type { FastifyServerOptions } from 'fastify';
import { InputError } from '../../shared/input-error.ts';
import type { GatewaySettings } from '../../shared/settings.ts';

export async function serverOptions(
  settings: GatewaySettings,
): Promise<Pick<FastifyServerOptions, 'trustProxy'>> {
  const {
    WEIR_TLS_CERT_FILE: certFile,
    WEIR_TLS_KEY_FILE: keyFile,
    WEIR_TRUSTED_PROXIES: trustProxy,
  } = settings;
  if (certFile === undefined || keyFile === undefined) return { trustProxy };
  try {
    const https = { cert: await readFile(certFile), key: await readFile(keyFile) };
    createSecureContext(https);
    // Fastify's types make an HTTPS server another kind of thing, though every route is the same.
    return { trustProxy, ...{ https } };
  } catch (error) {
    throw new InputError(
      `WEIR_TLS_CERT_FILE and WEIR_TLS_KEY_FILE cannot be used: ${(error as Error).message}`,
    );
  }
}
