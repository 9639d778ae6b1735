/** Client certificates and OAUTHBEARER, against a broker that checks both: for Weir's own account, and for sources. */
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { choosePorts } from '../../infra/stack/ports.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { connect, ok } from '../support/live.ts';
import { startOidcProvider } from '../support/oidc.ts';
import { rolesOn } from '../support/roles.ts';
import { makeCertificate, startSecureKafka } from '../support/secure-kafka.ts';

const SECRET = 'of-the-client';
const FEED = { subject: 'id', time: 'ts', latenessSeconds: 0 };
/** By the scope that is asked for. */
const CLAIMS = {
  brief: () => ({ exp: Math.ceil(Date.now() / 1000) + 4 }),
  foreign: () => ({ aud: 'other' }),
};

const directory = mkdtempSync(join(tmpdir(), 'weir-sign-in-'));
const [own, unknown] = ['weir', 'stranger'].map((name) => makeCertificate(directory, name));
const scopesAskedFor = [];
let provider, endpoint, secure, byCertificate, byToken, certificateEnv, tokenEnv, gateway, matcher, weir;

async function giveToken(request, response) {
  const scope = new URLSearchParams(await text(request)).get('scope');
  const isDown = scope === 'once' && scopesAskedFor.includes(scope);
  scopesAskedFor.push(scope);
  if (isDown) return response.writeHead(503).end();
  if (request.headers.authorization !== `Basic ${btoa(`weir:${SECRET}`)}`)
    return response.writeHead(401).end('{"error": "invalid_client"}');
  const token = await provider.sign({
    sub: 'weir',
    iat: Math.floor(Date.now() / 1000),
    ...CLAIMS[scope]?.(),
  });
  response.end(JSON.stringify({ access_token: token, expires_in: { brief: 4, once: 10 }[scope] ?? 600 }));
}

beforeAll(async () => {
  provider = await startOidcProvider();
  endpoint = createServer(giveToken);
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  const tokenUrl = `http://127.0.0.1:${endpoint.address().port}/token`;
  const keysUrl = `${provider.env.WEIR_OIDC_ISSUER}/keys`;
  vi.stubEnv('JAVA_TOOL_OPTIONS', `-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=${keysUrl}`);
  const ports = await choosePorts(['certificate', 'token'], {});
  const [certificateAt, tokenAt] = [ports.certificate, ports.token].map((port) => `127.0.0.1:${port}`);
  const oauth = 'org.apache.kafka.common.security.oauthbearer';
  secure = await startSecureKafka(
    {},
    {
      listeners: [
        ['CERTIFICATE', 'SSL', certificateAt],
        ['TOKEN', 'SASL_SSL', tokenAt],
      ],
      settings: [
        'listener.name.certificate.ssl.client.auth=required',
        'listener.name.certificate.ssl.truststore.type=PEM',
        `listener.name.certificate.ssl.truststore.location=${own.certFile}`,
        'ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/',
        'listener.name.token.sasl.enabled.mechanisms=OAUTHBEARER',
        `listener.name.token.oauthbearer.sasl.jaas.config=${oauth}.OAuthBearerLoginModule required;`,
        `listener.name.token.oauthbearer.sasl.server.callback.handler.class=${oauth}.OAuthBearerValidatorCallbackHandler`,
        'listener.name.token.oauthbearer.connections.max.reauth.ms=3600000',
        `sasl.oauthbearer.jwks.endpoint.url=${keysUrl}`,
        `sasl.oauthbearer.expected.issuer=${provider.env.WEIR_OIDC_ISSUER}`,
        `sasl.oauthbearer.expected.audience=${provider.env.WEIR_OIDC_AUDIENCE}`,
      ],
    },
  );
  const trust = { 'ssl.ca.pem': secure.properties['ssl.ca.pem'] };
  byCertificate = {
    ...trust,
    'bootstrap.servers': certificateAt,
    'security.protocol': 'SSL',
    'ssl.certificate.pem': own.cert,
    'ssl.key.pem': own.key,
  };
  byToken = {
    ...trust,
    'bootstrap.servers': tokenAt,
    'security.protocol': 'SASL_SSL',
    'sasl.mechanism': 'OAUTHBEARER',
    'sasl.oauthbearer.token.endpoint.url': tokenUrl,
    'sasl.oauthbearer.client.id': 'weir',
    'sasl.oauthbearer.client.secret': SECRET,
    'sasl.oauthbearer.extensions': 'logicalCluster=a-1',
  };
  const env = { ...secure.servers.env, WEIR_SHARDS: '2', NODE_EXTRA_CA_CERTS: secure.certFile };
  certificateEnv = {
    ...env,
    WEIR_KAFKA_BROKERS: certificateAt,
    WEIR_KAFKA_PUBLIC_BROKERS: secure.properties['bootstrap.servers'],
    WEIR_KAFKA_SECURITY_PROTOCOL: 'SSL',
    WEIR_KAFKA_USERNAME: undefined,
    WEIR_KAFKA_PASSWORD: undefined,
    WEIR_KAFKA_PRINCIPAL: 'User:weir',
    WEIR_KAFKA_CERT_FILE: own.certFile,
    WEIR_KAFKA_KEY_FILE: own.keyFile,
  };
  tokenEnv = {
    ...env,
    WEIR_KAFKA_BROKERS: tokenAt,
    WEIR_KAFKA_SECURITY_PROTOCOL: 'SASL_SSL',
    WEIR_KAFKA_SASL_MECHANISM: 'OAUTHBEARER',
    WEIR_KAFKA_PASSWORD: SECRET,
    WEIR_KAFKA_TOKEN_URL: tokenUrl,
  };
  gateway = await rolesOn(dirname(env.WEIR_STORAGE), certificateEnv, ['gateway']);
  matcher = await rolesOn(dirname(env.WEIR_STORAGE), tokenEnv, ['matcher']);
  await Promise.all([gateway.start(), matcher.start()]);
  weir = await connect({ info: () => ({ ...gateway.info(), kafka: secure.properties }) });
});

afterAll(async () => {
  await weir?.close();
  await Promise.all([gateway?.stop(), matcher?.stop()]);
  await secure?.stop();
  for (const server of [provider, endpoint]) server?.close();
  rmSync(directory, { recursive: true });
});

function openClient(properties) {
  const client = new KafkaClient(connectionFromProperties(properties), 'test', pino({ level: 'silent' }));
  onTestFinished(() => client.close());
  return client;
}

test.each([
  ['certificate', () => byCertificate, 'ssl.key.pem'],
  ['token', () => byToken, 'sasl.oauthbearer.client.secret'],
])(
  'a source that signs in by %s is read, and its secret is never shown or stored in clear',
  async (id, propertiesOf, secret) => {
    const kafka = propertiesOf();
    await weir.kafka.admin.ensureTopic({ name: id, partitions: 1 });
    await ok(weir.admin.put(`/v1/sources/${id}`, { ...FEED, topics: [id], kafka }));
    const shown = await ok(weir.admin.get(`/v1/sources/${id}`));
    expect(shown.kafka).toEqual({ ...kafka, [secret]: undefined });
    await ok(
      weir.admin.put(`/v1/sources/${id}`, { ...FEED, topics: [id], kafka: shown.kafka, latenessSeconds: 1 }),
    );

    await ok(weir.admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
    const shop = await weir.subscriber(id);
    const { delivery } = await ok(shop.post('/v1/subscriptions', { id, scenario: id }));
    expect(delivery.kafka).toEqual({
      'bootstrap.servers': secure.properties['bootstrap.servers'],
      'security.protocol': 'SASL_SSL',
      'sasl.mechanism': 'SCRAM-SHA-512',
      'sasl.username': `subscriber.${id}`,
    });
    await eventually(async () =>
      expect((await ok(shop.get(`/v1/subscriptions/${id}`))).status).toBe('active'),
    );
    const matches = await shop.matches([
      { delivery: { ...delivery, kafka: { ...secure.properties, ...delivery.kafka } } },
    ]);
    await weir.produce(id, 0, [{ id: 'ann', ts: new Date() }]);
    await eventually(() => expect(matches.map(({ subject }) => subject)).toEqual(['ann']));

    const db = openDatabase(certificateEnv.WEIR_POSTGRES_URL);
    onTestFinished(db.close);
    const stored = JSON.stringify([
      await db.query('SELECT * FROM sources'),
      await ok(weir.admin.get('/v1/audit')),
    ]);
    expect(stored).toContain(kafka['bootstrap.servers']);
    expect(stored).not.toMatch(new RegExp(`PRIVATE KEY|${SECRET}`));
  },
);

test.each([
  [() => ({ ...byCertificate, 'ssl.certificate.pem': unknown.cert, 'ssl.key.pem': unknown.key }), /alert/],
  [() => ({ ...byCertificate, 'ssl.key.pem': unknown.key }), /the certificate's own key/],
  [() => ({ ...byCertificate, 'ssl.certificate.pem': own.cert + own.key }), /must hold no key/],
  [() => ({ ...byCertificate, 'security.protocol': 'PLAINTEXT' }), /must be SSL/],
  [() => ({ ...byToken, 'sasl.oauthbearer.client.secret': 'wrong' }), /401 \(invalid_client\)/],
  [() => ({ ...byToken, 'sasl.oauthbearer.scope': 'foreign' }), /refused the token: .*invalid_token/],
  [() => ({ ...byToken, 'sasl.oauthbearer.token.endpoint.url': 'http://login.test' }), /must be https/],
  [
    () => ({ ...byToken, 'sasl.oauthbearer.token.endpoint.url': 'http://a:b@127.0.0.1:1' }),
    /no username or password/,
  ],
  [() => ({ ...byToken, 'ssl.ca.pem': own.cert + own.key }), /must hold no key/],
  [() => ({ ...byToken, 'sasl.mechanism': 'PLAIN' }), /must be OAUTHBEARER/],
])('a source that cannot sign in is refused with the cause, %$', async (propertiesOf, cause) => {
  const { status, body } = await weir.admin.put('/v1/sources/refused', {
    ...FEED,
    topics: ['any'],
    kafka: propertiesOf(),
  });
  expect([status, JSON.stringify(body)]).toEqual([422, expect.stringMatching(cause)]);
});

test("no subscriber is given Weir's own principal", async () => {
  const { status, body } = await weir.admin.post('/v1/subscribers', {
    id: 'sly',
    kafkaPrincipal: 'User:weir',
  });
  expect([status, body.detail]).toEqual([422, expect.stringContaining("Weir's own account")]);
});

test('a token that is due for renewal serves on while the provider is down', async () => {
  const client = openClient({ ...byToken, 'sasl.oauthbearer.scope': 'once' });
  await client.admin.ensureTopic({ name: 'once', partitions: 1 });
  await eventually(async () => {
    const appender = client.openAppender();
    await appender.append('once', 0, [{ key: null, value: 'a' }]).finally(appender.close);
    expect(scopesAskedFor.filter((scope) => scope === 'once').length).toBeGreaterThan(1);
  }, 20_000);
});

test("a client's sockets share a token", async () => {
  const client = openClient({ ...byToken, 'sasl.oauthbearer.scope': 'shared' });
  await client.admin.ensureTopic({ name: 'shared', partitions: 1 });
  await client.openAppender().append('shared', 0, [{ key: null, value: 'a' }]);
  expect(scopesAskedFor.filter((scope) => scope === 'shared')).toHaveLength(1);
});

test('no request fails as tokens run out', async () => {
  const client = openClient({ ...byToken, 'sasl.oauthbearer.scope': 'brief' });
  await client.admin.ensureTopic({ name: 'brief', partitions: 1 });
  const appender = client.openAppender();
  let count = 0;
  for (; scopesAskedFor.filter((scope) => scope === 'brief').length < 5; count++)
    await appender.append('brief', 0, [{ key: null, value: 'a' }]);
  expect(await client.admin.endOffsets(['brief'])).toMatchObject([{ endOffset: count }]);
});

test.each([
  [() => ({ ...certificateEnv, WEIR_KAFKA_KEY_FILE: undefined }), 'go together'],
  [() => ({ ...certificateEnv, WEIR_KAFKA_KEY_FILE: unknown.keyFile }), "the certificate's own key"],
  [() => ({ ...tokenEnv, WEIR_KAFKA_TOKEN_URL: undefined }), 'OAUTHBEARER needs WEIR_KAFKA_TOKEN_URL'],
  [
    () => ({ ...tokenEnv, WEIR_KAFKA_SASL_MECHANISM: 'PLAIN' }),
    'needs WEIR_KAFKA_SASL_MECHANISM=OAUTHBEARER',
  ],
])("doctor names a slip in Weir's own sign-in, %$", async (envOf, cause) => {
  const { WEIR_SEALING_KEY } = gateway.env;
  const { code, stdout, stderr } = await runWeir(['doctor'], { ...envOf(), WEIR_SEALING_KEY });
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(cause)]);
});
