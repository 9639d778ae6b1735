import { createHmac, randomUUID } from 'node:crypto';
import type { TokenService } from '../../http/access.ts';
import type { Account } from '../../http/account.ts';
import type { Api } from '../../http/api.ts';
import { hashSecret } from '../../sync/secrets.ts';
import type { Services } from '../../sync/services.ts';
import { findAccount, findOidcAccount } from './account.ts';
import { type OidcVerifier, oidcVerifier } from './oidc.ts';
import { isRevoked, revoke, type TokenIdentity } from './revocations.ts';

export const TOKEN_LIFETIME_SECONDS = 3600;

interface Claims {
  sub: string;
  /** Names the secret that it was given for, so that it ends when that secret does. */
  key: string;
  exp: number;
}

type Holding = Omit<TokenIdentity, 'hash'> & { account: Account };

interface Session {
  account: Account;
  identity: TokenIdentity;
}

type TokensServices = Pick<Services, 'settings' | 'log' | 'db'>;

export class Tokens implements TokenService {
  readonly #jwt: Api['jwt'];
  readonly #services: TokensServices;
  readonly #verifyOidc: OidcVerifier;

  constructor(jwt: Api['jwt'], services: TokensServices) {
    this.#jwt = jwt;
    this.#services = services;
    this.#verifyOidc = oidcVerifier(services.settings, services.log);
  }

  issue(clientId: string, secretHash: string): string {
    // Without `jti`, two sign-ins within a second would get one token, and signing out would end both.
    const claims = { sub: clientId, key: this.#keyOf(secretHash), jti: randomUUID() };
    return this.#jwt.sign(claims, { expiresIn: TOKEN_LIFETIME_SECONDS });
  }

  /** For a token of Weir's or of the OIDC provider. Undefined if it is not valid, or no longer. */
  async accountOf(token: string): Promise<Account | undefined> {
    return (await this.#sessionOf(token))?.account;
  }

  /** Ends the token on every gateway. One that is not valid needs no ending. */
  async signOut(token: string): Promise<void> {
    const session = await this.#sessionOf(token);
    if (session) await revoke(this.#services.db, session.identity);
  }

  async #sessionOf(token: string): Promise<Session | undefined> {
    const claims = this.#ownClaims(token);
    const holding = await (claims ? this.#ownHolding(claims) : this.#oidcHolding(token));
    if (holding === undefined) return undefined;
    const { account, ...held } = holding;
    // Without the signature, which has several spellings that all verify.
    const identity = { ...held, hash: hashSecret(token.slice(0, token.lastIndexOf('.'))) };
    return (await isRevoked(this.#services.db, identity)) ? undefined : { account, identity };
  }

  async #ownHolding({ sub, key, exp }: Claims): Promise<Holding | undefined> {
    const account = await findAccount(this.#services, sub);
    if (!account?.secretHashes.some((hash) => this.#keyOf(hash) === key)) return undefined;
    return { account, holder: `weir ${sub}`, expiresAtSeconds: exp };
  }

  async #oidcHolding(token: string): Promise<Holding | undefined> {
    const verified = await this.#verifyOidc(token);
    if (verified === undefined) return undefined;
    const { subject, expiresAtSeconds } = verified;
    const account = await findOidcAccount(this.#services.db, subject);
    return account && { account, holder: `oidc ${subject}`, expiresAtSeconds };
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
