import { join } from 'node:path';
import { choosePorts } from '../../infra/stack/ports.ts';
import { Supervised } from '../../infra/stack/supervised.ts';
import { WEIR_SEALING_KEY } from './servers.ts';
import { buildWeir, WEIR_MAIN } from './stack.ts';

const SECRETS = {
  WEIR_SEALING_KEY,
  WEIR_TOKEN_SECRET: '6f1c0b7e52d94a38b1e7c90d24f5a863c7d1e04b',
  WEIR_ADMIN_CLIENT_SECRET: 'd04b93e7a15c62f8079e3b4d8c21f6a5e97b0c13',
};

/** Each role by itself, from `WEIR_*` variables alone. A name is a role's, and may end in a number. */
export async function rolesOn(directory, serverEnv, names, main = WEIR_MAIN) {
  await buildWeir();
  const { port } = await choosePorts(['port'], {});
  const env = { ...serverEnv, ...SECRETS, WEIR_PORT: String(port) };
  const running = new Map();
  const each =
    (act) =>
    (chosen = names) =>
      Promise.all(chosen.map(act));
  return {
    env,
    /** As stack.json has it. */
    info: () => ({
      gatewayUrl: `http://127.0.0.1:${port}`,
      admin: { clientId: 'admin', clientSecret: SECRETS.WEIR_ADMIN_CLIENT_SECRET },
      kafka: {
        'bootstrap.servers': env.WEIR_KAFKA_BROKERS,
        'security.protocol': env.WEIR_KAFKA_SECURITY_PROTOCOL,
        'sasl.username': env.WEIR_KAFKA_USERNAME,
        'sasl.password': env.WEIR_KAFKA_PASSWORD,
      },
    }),
    start: each((name) => {
      const spec = {
        name,
        command: process.execPath,
        args: [main, name.replace(/-\d+$/, '')],
        env: { PATH: process.env.PATH, ...env, WEIR_STATE_DIR: join(directory, name) },
        readyWhen: 'ipc',
      };
      running.set(
        name,
        new Supervised(spec, { logDirectory: join(directory, 'logs'), report: console.error }),
      );
      return running.get(name).start();
    }),
    stop: each((name) => running.get(name)?.stop()),
  };
}
