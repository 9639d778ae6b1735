import { unescape as percentDecode } from 'node:querystring';
import formBody from '@fastify/formbody';
import { z } from 'zod';
import type { Api } from '../http/api.ts';
import { rateLimited } from '../http/minute-counters.ts';
import { Problem } from '../http/problem.ts';
import type { Services } from '../services.ts';
import { findAccount } from './account.ts';
import { hashSecret, matchesHash } from './secrets.ts';
import { TOKEN_LIFETIME_SECONDS } from './tokens.ts';

/** Both are for one address, so that nobody elsewhere can lock a client out. */
const MAX_FAILURES_A_MINUTE = { ofClient: 10, ofAddress: 100 };
const FORM = 'application/x-www-form-urlencoded';

// Not strict: OAuth 2 has a server ignore the parameters that it does not know.
const tokenRequest = z.object({
  grant_type: z.string().describe('`client_credentials`'),
  client_id: z.string().optional(),
  client_secret: z.string().optional(),
});

const tokenAnswer = z.object({
  access_token: z.string(),
  token_type: z.literal('Bearer'),
  expires_in: z.int(),
});

type Credentials = [clientId: string, secret: string];

/** OAuth 2 form-encodes both parts, and `curl -u` does not, so both readings are tried. */
function basicCredentials(authorization: string | undefined): Credentials[] {
  const encoded = authorization?.match(/^Basic +(\S+)$/i)?.[1];
  if (encoded === undefined) return [];
  const [clientId, ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
  const secret = rest.join(':');
  const decode = (part: string): string => percentDecode(part.replaceAll('+', ' '));
  return [
    [clientId, secret],
    [decode(clientId), decode(secret)],
  ];
}

/** Throws a 429 after too many failures. */
async function limitFailures<T>(
  { counters }: Services,
  address: string,
  clientId: string,
  attempt: () => Promise<T | undefined>,
): Promise<T | undefined> {
  const names = [`logins:${address}:${hashSecret(clientId)}`, `logins:${address}`];
  const [ofClient, ofAddress] = await Promise.all(names.map((name) => counters.add(name, 0)));
  if (ofClient.count >= MAX_FAILURES_A_MINUTE.ofClient) throw rateLimited('too many failed logins', ofClient);
  if (ofAddress.count >= MAX_FAILURES_A_MINUTE.ofAddress)
    throw rateLimited('too many failed logins', ofAddress);
  const outcome = await attempt();
  if (outcome === undefined) await Promise.all(names.map((name) => counters.add(name, 1)));
  return outcome;
}

async function tokenFor(api: Api, services: Services, offered: Credentials[]): Promise<string | undefined> {
  for (const [clientId, secret] of offered) {
    const account = await findAccount(services, clientId);
    const secretHash = account?.secretHashes.find((hash) => matchesHash(secret, hash));
    if (secretHash === undefined) continue;
    if (account?.isSuspended) throw new Problem('suspended', 'this subscriber is suspended');
    return api.tokens.issue(clientId, secretHash);
  }
  return undefined;
}

export async function tokenRoutes(api: Api, services: Services): Promise<void> {
  await api.register(formBody);
  api.post(
    '/v1/token',
    {
      config: { access: 'public', mediaType: FORM },
      bodyLimit: 16_384,
      schema: {
        summary: 'Exchange client credentials, in the form or by HTTP Basic, for a token',
        consumes: [FORM],
        body: tokenRequest,
        response: { 200: tokenAnswer },
      },
    },
    async ({ body, headers, ip }) => {
      if (body.grant_type !== 'client_credentials') {
        throw new Problem('unsupported-grant-type', 'grant_type must be client_credentials', {
          errors: [{ path: ['grant_type'], message: 'must be client_credentials' }],
          members: { error: 'unsupported_grant_type' },
        });
      }
      const offered: Credentials[] =
        body.client_secret === undefined
          ? basicCredentials(headers.authorization)
          : [[body.client_id ?? '', body.client_secret]];
      const token = await limitFailures(services, ip, offered.at(-1)?.[0] ?? '', () =>
        tokenFor(api, services, offered),
      );
      if (token !== undefined) {
        return { access_token: token, token_type: 'Bearer' as const, expires_in: TOKEN_LIFETIME_SECONDS };
      }
      throw new Problem('invalid-client', 'the client id or secret is wrong', {
        headers: { 'www-authenticate': 'Basic realm="weir"' },
        members: { error: 'invalid_client' },
      });
    },
  );
}
