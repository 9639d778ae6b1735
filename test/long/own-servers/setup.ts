import { dirname } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { openDatabase } from '../../../shared/database/database.ts';
import { rolesOn } from '../../support/roles.ts';
import { startServers } from '../../support/servers.ts';

export let servers, roles, directory, superuser;

export const urlOf = (user, database) => {
  const url = Object.assign(new URL(servers.env.WEIR_POSTGRES_URL), { pathname: database });
  return String(user ? Object.assign(url, { username: user, password: user }) : url);
};

beforeAll(async () => {
  servers = await startServers();
  directory = dirname(servers.env.WEIR_STORAGE);
  superuser = openDatabase(servers.env.WEIR_POSTGRES_URL);
  for (const statement of [
    "CREATE ROLE owner LOGIN REPLICATION PASSWORD 'owner'",
    "CREATE ROLE guest LOGIN PASSWORD 'guest'",
    'CREATE DATABASE weir OWNER owner',
  ])
    await superuser.query(statement);
  const env = {
    WEIR_POSTGRES_URL: urlOf('owner', 'weir'),
    WEIR_SHARDS: '2',
    WEIR_CHECKPOINT_INTERVAL_MS: '500',
    WEIR_ARCHIVE_INTERVAL_MS: '300',
  };
  roles = await rolesOn(directory, { ...servers.env, ...env }, [
    'gateway',
    'matcher',
    'tag-loader',
    'archiver',
  ]);
});

afterAll(async () => {
  await roles?.stop();
  await superuser?.close();
  await servers?.stop();
});
