import { createHmac } from 'node:crypto';
import type { Api } from '../http/api.ts';
import type { Services } from '../services.ts';
import { type Account, findAccount, findOidcAccount } from './account.ts';
import { type OidcVerifier, oidcVerifier } from './oidc.ts';

export const TOKEN_LIFETIME_SECONDS = 3600;

interface Claims {
  sub: string;
  /** Names the secret that it was given for, so that it ends when that secret does. */
  key: string;
}

export class Tokens {
  readonly #jwt: Api['jwt'];
  readonly #services: Services;
  readonly #verifyOidc: OidcVerifier;

  constructor(jwt: Api['jwt'], services: Services) {
    this.#jwt = jwt;
    this.#services = services;
    this.#verifyOidc = oidcVerifier(services.settings, services.log);
  }

  issue(clientId: string, secretHash: string): string {
    const claims: Claims = { sub: clientId, key: this.#keyOf(secretHash) };
    return this.#jwt.sign(claims, { expiresIn: TOKEN_LIFETIME_SECONDS });
  }

  /** For a token of Weir's or of the OIDC provider. Undefined if it is not valid, or no longer. */
  async accountOf(token: string): Promise<Account | undefined> {
    const claims = this.#ownClaims(token);
    if (claims === undefined) {
      const oidcSubject = await this.#verifyOidc(token);
      return oidcSubject === undefined ? undefined : findOidcAccount(this.#services.db, oidcSubject);
    }
    const account = await findAccount(this.#services, claims.sub);
    return account?.secretHashes.some((hash) => this.#keyOf(hash) === claims.key) ? account : undefined;
  }

  #ownClaims(token: string): Claims | undefined {
    try {
      return this.#jwt.verify<Claims>(token);
    } catch {
      return undefined;
    }
  }

  #keyOf(secretHash: string): string {
    const { WEIR_TOKEN_SECRET: secret } = this.#services.settings;
    return createHmac('sha256', secret).update(`key ${secretHash}`).digest('base64url').slice(0, 16);
  }
}
