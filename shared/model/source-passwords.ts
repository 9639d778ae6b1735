/** A source's passwords go in and never come out, so a body that was read must be able to go back without them. */
import { InputError } from '../input-error.ts';
import type { Source } from './source.ts';
import type { KafkaProperties } from './source-cluster.ts';

type Secretive = Pick<Source, 'kafka' | 'mirror' | 'schemaRegistry'>;

export function withoutPasswords<Body extends Secretive>(source: Body): Body {
  const { kafka, mirror, schemaRegistry } = source;
  const hide = ({ 'sasl.password': _, ...shown }: KafkaProperties): KafkaProperties => shown;
  const shown = { ...source };
  if (kafka) shown.kafka = hide(kafka);
  if (mirror?.kafka) shown.mirror = { ...mirror, kafka: hide(mirror.kafka) };
  if (schemaRegistry) {
    const { password: _, ...rest } = schemaRegistry;
    shown.schemaRegistry = rest;
  }
  return shown;
}

const ACCOUNT_KEYS = ['bootstrap.servers', 'security.protocol', 'sasl.mechanism', 'sasl.username'] as const;
const MISSING = 'is required: a stored one is kept only for the same servers, protocol and username';

/** Fills in the passwords that were left out. One is never sent anywhere but where it was meant for. */
export function withStoredPasswords(source: Source, stored: Secretive = {}): Source {
  const fill = (kafka: KafkaProperties, ...path: string[]): KafkaProperties => {
    if (kafka['sasl.username'] === undefined || kafka['sasl.password'] !== undefined) return kafka;
    const same = [stored.kafka, stored.mirror?.kafka].find((old) =>
      ACCOUNT_KEYS.every((key) => old?.[key] === kafka[key]),
    );
    if (same === undefined) throw new InputError(MISSING, [...path, 'sasl.password']);
    return { ...kafka, 'sasl.password': same['sasl.password'] };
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
