/** A source's passwords go in and never come out, so a body that was read must be able to go back without them. */
import { InputError } from '../input-error.ts';
import { isKeyOf, NOT_ITS_KEY } from './kafka-sign-in.ts';
import type { Source } from './source.ts';
import { KAFKA_SECRETS, type KafkaProperties } from './source-cluster.ts';

type Secretive = Pick<Source, 'kafka' | 'mirror' | 'schemaRegistry'>;

export function withoutPasswords<Body extends Secretive>(source: Body): Body {
  const { kafka, mirror, schemaRegistry } = source;
  const hide = (properties: KafkaProperties): KafkaProperties => {
    const shown = { ...properties };
    for (const { secret } of KAFKA_SECRETS) delete shown[secret];
    return shown;
  };
  const shown = { ...source };
  if (kafka) shown.kafka = hide(kafka);
  if (mirror?.kafka) shown.mirror = { ...mirror, kafka: hide(mirror.kafka) };
  if (schemaRegistry) {
    const { password: _, ...rest } = schemaRegistry;
    shown.schemaRegistry = rest;
  }
  return shown;
}

/** These say where a secret is sent, and how. */
const DESTINATION_KEYS = [
  'bootstrap.servers',
  'security.protocol',
  'sasl.mechanism',
  'sasl.oauthbearer.token.endpoint.url',
] as const;
const MISSING = 'is required: a stored one is kept only for the same servers, protocol and account';

/** Fills in the passwords that were left out. One is never sent anywhere but where it was meant for. */
export function withStoredPasswords(source: Source, stored: Secretive = {}): Source {
  const fill = (kafka: KafkaProperties, ...path: string[]): KafkaProperties => {
    const whole = { ...kafka };
    for (const { secret, owner } of KAFKA_SECRETS) {
      if (kafka[owner] === undefined || kafka[secret] !== undefined) continue;
      const same = [stored.kafka, stored.mirror?.kafka].find((old) =>
        [...DESTINATION_KEYS, owner].every((key) => old?.[key] === kafka[key]),
      );
      if (same === undefined) throw new InputError(MISSING, [...path, secret]);
      whole[secret] = same[secret];
    }
    const { 'ssl.certificate.pem': certificate = '', 'ssl.key.pem': key } = kafka;
    if (key !== undefined && !isKeyOf(certificate, key))
      throw new InputError(NOT_ITS_KEY, [...path, 'ssl.key.pem']);
    return whole;
  };
  const { kafka, mirror, schemaRegistry: registry } = source;
  const filled = { ...source };
  if (kafka) filled.kafka = fill(kafka, 'kafka');
  if (mirror?.kafka) filled.mirror = { ...mirror, kafka: fill(mirror.kafka, 'mirror', 'kafka') };
  if (registry?.username !== undefined && registry.password === undefined) {
    const old = stored.schemaRegistry;
    if (old?.url !== registry.url || old.username !== registry.username) {
      throw new InputError(MISSING, ['schemaRegistry', 'password']);
    }
    filled.schemaRegistry = old;
  }
  return filled;
}
