import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

const AUDIENCE = 'weir';

/** An OIDC provider on loopback: discovery, keys, and tokens with whatever claims a test likes. */
export async function startOidcProvider() {
  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const keys = [{ ...(await exportJWK(publicKey)), kid: 'k1' }];
  const provider = { isDown: false };
  const server = createServer((request, response) => {
    response.statusCode = provider.isDown ? 500 : 200;
    response.end(JSON.stringify(request.url === '/keys' ? { keys } : { issuer, jwks_uri: `${issuer}/keys` }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(provider, {
    env: { WEIR_OIDC_ISSUER: issuer, WEIR_OIDC_AUDIENCE: AUDIENCE },
    sign: (claims, key = privateKey) =>
      new SignJWT({ iss: issuer, aud: AUDIENCE, exp: Date.now() / 1000 + 600, ...claims })
        .setProtectedHeader({ alg: 'RS256', kid: 'k1' })
        .sign(key),
    close: () => server.close(),
  });
}
