import { expect, test } from 'vitest';
import { connectionFromProperties, propertiesOf, securityOptions } from './connection.ts';

const properties = {
  'bootstrap.servers': 'a:9092,b:9092',
  'security.protocol': 'SASL_SSL',
  'sasl.mechanism': 'SCRAM-SHA-256',
  'sasl.username': 'ada',
  'ssl.ca.pem': 'PEM',
};

test('properties come back without the password', () => {
  expect(propertiesOf(connectionFromProperties({ ...properties, 'sasl.password': 'secret' }))).toEqual(
    properties,
  );
});

test('a protocol may be in lower case, as librdkafka documents it', () => {
  const connection = connectionFromProperties({
    'bootstrap.servers': 'a:1, b:2',
    'security.protocol': 'ssl',
  });
  expect(connection).toEqual({ brokers: ['a:1', 'b:2'], securityProtocol: 'SSL' });
  expect(securityOptions(connection)).toEqual({ ssl: {} });
});

test('a mistake names its property', () => {
  expect(() => connectionFromProperties({ ...properties, 'sasl.mechanism': 'GSSAPI' })).toThrow(
    'sasl.mechanism',
  );
  expect(() => securityOptions(connectionFromProperties(properties))).toThrow('username and password');
});
