import { join } from 'node:path';
import { writePrivateFile } from './files.ts';
import { LOOPBACK } from './ports.ts';
import { REDIS } from './programs.ts';
import { provide } from './provide.ts';
import type { PreparedServer, ServerContext } from './server.ts';

export async function prepareRedis(context: ServerContext): Promise<PreparedServer> {
  const { directory, identity } = context;
  const command = await provide(REDIS, context);
  const configuration = [
    `bind ${LOOPBACK}`,
    `port ${identity.ports.redis}`,
    `requirepass ${identity.secrets.redis}`,
    // BullMQ loses jobs if keys are evicted.
    'maxmemory-policy noeviction',
    'appendonly yes',
    'save ""',
  ];
  writePrivateFile(join(directory, 'redis.conf'), `${configuration.join('\n')}\n`);
  return {
    child: {
      name: 'redis',
      command,
      args: ['redis.conf'],
      cwd: directory,
      // Redis exits if the user's locale is not installed.
      env: { ...process.env, LC_ALL: 'C' },
      readyWhen: /Ready to accept connections/,
    },
    env: { WEIR_REDIS_URL: `redis://:${identity.secrets.redis}@${LOOPBACK}:${identity.ports.redis}` },
  };
}
