import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import type { Logger } from 'pino';
import { z } from 'zod';
import { type GatewaySettings, secureUrl } from '../../../shared/settings.ts';
import { unavailable } from '../../http/problem.ts';
import { printable } from './rotation.ts';

const PROVIDER_TIMEOUT_MS = 5000;
const CLOCK_TOLERANCE_SECONDS = 30;
/** None with a shared secret, so that a public key can never be taken for one. */
const ALGORITHMS = ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA'];

/** Resolves with undefined if the provider did not issue it for Weir. */
export type OidcVerifier = (
  token: string,
) => Promise<{ subject: string; expiresAtSeconds: number } | undefined>;

async function discoverKeys(issuer: string): Promise<JWTVerifyGetKey> {
  const response = await fetch(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, {
    signal: AbortSignal.timeout(PROVIDER_TIMEOUT_MS),
    redirect: 'error',
  });
  if (!response.ok) throw new Error(`its discovery document answered ${response.status}`);
  const document = z.object({ issuer: z.literal(issuer), jwks_uri: secureUrl }).parse(await response.json());
  return createRemoteJWKSet(new URL(document.jwks_uri), { timeoutDuration: PROVIDER_TIMEOUT_MS });
}

export function oidcVerifier(settings: GatewaySettings, log: Logger): OidcVerifier {
  const { WEIR_OIDC_ISSUER: issuer, WEIR_OIDC_AUDIENCE: audience, WEIR_OIDC_CLAIM: claim } = settings;
  if (issuer === undefined) return async () => undefined;
  let discovery: Promise<JWTVerifyGetKey> | undefined;
  const keyFor: JWTVerifyGetKey = async (header, token) => {
    try {
      discovery ??= discoverKeys(issuer);
      return await (await discovery)(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys)
        throw error;
      discovery = undefined;
      log.warn({ cause: String(error) }, "could not fetch the OIDC provider's keys");
      throw unavailable('the OIDC provider does not answer');
    }
  };
  const demands = {
    issuer,
    audience,
    algorithms: ALGORITHMS,
    requiredClaims: ['exp'],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };
  return async (token) => {
    try {
      const { payload } = await jwtVerify(token, keyFor, demands);
      const subject = printable.safeParse(payload[claim]).data;
      return subject === undefined ? undefined : { subject, expiresAtSeconds: Number(payload.exp) };
    } catch (error) {
      if (error instanceof errors.JOSEError) return undefined;
      throw error;
    }
  };
}
