import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readIdentity } from '../../infra/stack/identity.ts';
import {
  LOG_PROPERTIES,
  MECHANISM,
  PROTOCOL,
  SUPER_USER,
  serverProperties,
} from '../../infra/stack/kafka-config.ts';
import { provideKafkaJars } from '../../infra/stack/kafka-jars.ts';
import { choosePorts } from '../../infra/stack/ports.ts';
import { JAVA } from '../../infra/stack/programs.ts';
import { provide } from '../../infra/stack/provide.ts';
import { runToEnd } from '../../infra/stack/run-to-end.ts';
import { Supervised } from '../../infra/stack/supervised.ts';

const NODES = [1, 2, 3];

/** A cluster with the settings that docs/deployment.md asks for, in a directory that has an identity. */
export async function startThreeBrokers(directory) {
  const context = { signal: new AbortController().signal, report: console.error };
  const java = await provide(JAVA, context);
  const jvm = [
    '-XX:TieredStopAtLevel=1',
    '-XX:+UseSerialGC',
    '-Xmx768m',
    '-Dlog4j2.configurationFile=log4j2.properties',
    '-cp',
    await provideKafkaJars(java, context),
  ];
  const identity = readIdentity(join(directory, 'identity.json'));
  const ports = await choosePorts(
    NODES.flatMap((node) => [`client${node}`, `controller${node}`]),
    {},
  );
  const brokers = await Promise.all(
    NODES.map(async (node) => {
      const cwd = join(directory, `broker-${node}`);
      const own = { kafka: ports[`client${node}`], kafkaController: ports[`controller${node}`] };
      const overrides = [
        `node.id=${node}`,
        `controller.quorum.voters=${NODES.map((each) => `${each}@127.0.0.1:${ports[`controller${each}`]}`)}`,
        ...['default', 'offsets.topic', 'transaction.state.log'].map((of) => `${of}.replication.factor=3`),
        'min.insync.replicas=2',
        'transaction.state.log.min.isr=2',
        'controlled.shutdown.enable=true',
        'broker.session.timeout.ms=9000',
      ];
      mkdirSync(cwd);
      writeFileSync(join(cwd, 'log4j2.properties'), LOG_PROPERTIES);
      writeFileSync(
        join(cwd, 'server.properties'),
        `${serverProperties({ ...identity, ports: own })}${overrides.join('\n')}\n`,
      );
      const format = `kafka.tools.StorageTool format --config server.properties --cluster-id=d2Vpci10aHJlZS1icm9rZQ --add-scram ${MECHANISM}=[name=${SUPER_USER},password=${identity.secrets.kafka}]`;
      await runToEnd(java, [...jvm, ...format.split(' ')], { ...context, what: 'format a broker', cwd });
      const spec = {
        name: `broker-${node}`,
        command: java,
        args: [...jvm, 'kafka.Kafka', 'server.properties'],
        cwd,
        readyWhen: /Kafka Server started/,
        stopSignal: 'SIGKILL',
      };
      return () => new Supervised(spec, { logDirectory: join(directory, 'logs'), report: console.error });
    }),
  );
  const running = [];
  const start = (index) => {
    running[index] = brokers[index]();
    return running[index].start();
  };
  await Promise.all([...brokers.keys()].map(start));
  return {
    env: {
      WEIR_KAFKA_BROKERS: NODES.map((node) => `127.0.0.1:${ports[`client${node}`]}`).join(),
      WEIR_KAFKA_SECURITY_PROTOCOL: PROTOCOL,
      WEIR_KAFKA_USERNAME: SUPER_USER,
      WEIR_KAFKA_PASSWORD: identity.secrets.kafka,
    },
    start,
    kill: (index) => running[index].stop(),
    stop: () => Promise.all(running.map((broker) => broker.stop())),
  };
}
