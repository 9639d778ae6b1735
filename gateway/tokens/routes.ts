import { unescape as percentDecode } from 'node:querystring';
import formBody from '@fastify/formbody';
import { z } from 'zod';
import type { Caller } from '../http/access.ts';
import type { Api } from '../http/api.ts';
import { Problem } from '../http/problem.ts';
import type { Services } from '../services.ts';
import { subscriberOfAccount } from '../subscribers/names.ts';
import { hashSecret, matchesHash } from './secrets.ts';

const TOKEN_LIFETIME_SECONDS = 3600;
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

async function authenticate(
  { settings, db }: Services,
  [clientId, secret]: Credentials,
): Promise<Caller | undefined> {
  if (clientId === settings.WEIR_ADMIN_CLIENT_ID) {
    return matchesHash(secret, hashSecret(settings.WEIR_ADMIN_CLIENT_SECRET))
      ? { role: 'admin', id: clientId }
      : undefined;
  }
  const id = subscriberOfAccount(clientId);
  if (id === undefined) return undefined;
  const [row] = await db.query<{ hash: string }>(
    "SELECT client_secret_hash AS hash FROM subscribers WHERE id = $1 AND state = 'active'",
    [id],
  );
  return row && matchesHash(secret, row.hash) ? { role: 'subscriber', id } : undefined;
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
    async ({ body, headers }, reply) => {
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
      for (const credentials of offered) {
        const caller = await authenticate(services, credentials);
        if (!caller) continue;
        const token = api.jwt.sign(
          { role: caller.role, sub: caller.id },
          { expiresIn: TOKEN_LIFETIME_SECONDS },
        );
        reply.header('cache-control', 'no-store');
        return { access_token: token, token_type: 'Bearer' as const, expires_in: TOKEN_LIFETIME_SECONDS };
      }
      throw new Problem('invalid-client', 'the client id or secret is wrong', {
        headers: { 'www-authenticate': 'Basic realm="weir"' },
        members: { error: 'invalid_client' },
      });
    },
  );
}
