/** Sign-in by OAUTHBEARER, with tokens that a provider gives for a client's credentials. */

import type { AuthenticationProviderArgs, Mechanism } from 'kafkajs';
import { z } from 'zod';
import { askJson } from '../runtime/ask-json.ts';
import { Encoder } from './kafkajs-internals.ts';

/** Well within the time that a socket has to sign in, so that the provider is named as the cause. */
const TIMEOUT_MS = 4000;
const SEPARATOR = '\u0001';
const LENGTH_BYTES = 4;

export interface TokenSource {
  url: string;
  clientId: string;
  clientSecret: string;
  scope?: string;
  /** `NAME=VALUE`, separated by commas. */
  extensions?: string;
}

const grant = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().default(0),
});
const refusal = z.object({ error: z.string().regex(/^\w{1,64}$/) });

interface Token {
  value: string;
  renewAtMs: number;
  expiresAtMs: number;
}

async function fetchToken({ url, clientId, clientSecret, scope }: TokenSource): Promise<Token> {
  const askedAtMs = performance.now();
  const answer = await askJson(url, {
    account: { username: clientId, password: clientSecret },
    form: { grant_type: 'client_credentials', ...(scope && { scope }) },
    timeoutMs: TIMEOUT_MS,
  });
  const noToken = (cause: string): Error => new Error(`${url} gave no token: ${cause}`);
  if ('failure' in answer) throw noToken(answer.failure);
  const { data } = grant.safeParse(answer.body);
  if (!answer.ok || !data)
    throw noToken(
      `it answered ${answer.status} (${refusal.safeParse(answer.body).data?.error ?? 'no token'})`,
    );
  const lifeMs = 1000 * data.expires_in;
  // A broker may end a session with its token, so a new socket gets one that has half its life left.
  return { value: data.access_token, renewAtMs: askedAtMs + lifeMs / 2, expiresAtMs: askedAtMs + lifeMs };
}

/** A client's sockets share a token, and a request for one. */
const tokens = new WeakMap<TokenSource, Token>();
const renewals = new WeakMap<TokenSource, Promise<Token>>();

async function tokenOf(source: TokenSource): Promise<string> {
  const known = tokens.get(source);
  if (known && performance.now() < known.renewAtMs) return known.value;
  const renewal = renewals.get(source) ?? fetchToken(source).finally(() => renewals.delete(source));
  renewals.set(source, renewal);
  try {
    const token = await renewal;
    tokens.set(source, token);
    return token.value;
  } catch (error) {
    if (known && performance.now() < known.expiresAtMs) return known.value;
    throw error;
  }
}

/** kafkajs's own does not read the broker's answer, and so takes a refused token for an accepted one. */
export function bearerMechanism(source: TokenSource): Mechanism {
  const authenticate = async ({ saslAuthenticate }: AuthenticationProviderArgs): Promise<void> => {
    const pairs = [`auth=Bearer ${await tokenOf(source)}`, ...(source.extensions?.split(',') ?? [])];
    const message = Buffer.from(['n,,', ...pairs, '', ''].join(SEPARATOR));
    const complaint = await saslAuthenticate<string>({
      request: { encode: async () => new Encoder().writeBytes(message).buffer },
      response: {
        decode: async (bytes) => bytes.subarray(LENGTH_BYTES),
        parse: String,
      },
    });
    if (!complaint) return;
    tokens.delete(source);
    throw new Error(`the broker refused the token: ${complaint}`);
  };
  return {
    mechanism: 'oauthbearer',
    authenticationProvider: (context) => ({ authenticate: () => authenticate(context) }),
  };
}
