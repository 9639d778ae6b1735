/** The other contenders. Each is one process, which takes a run as a line and answers "started", then "done". */
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, openSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { installOnce, userCache } from '../../../infra/stack/cache.ts';
import { JAVA, MAVEN } from '../../../infra/stack/programs.ts';
import { provide } from '../../../infra/stack/provide.ts';
import { runToEnd } from '../../../infra/stack/run-to-end.ts';
import { connectionFromProperties, securityOptions } from '../../../shared/kafka/connection.ts';
import { compilerSeconds, startMeter } from './meter.ts';
import { outputTopic, outputTopics } from './weir-setup.ts';
import { cellsCsv, fences, RATS, TYPES } from './workload.ts';

const FLINK_PROJECT = join(import.meta.dirname, 'flink');
const RUN_LIMIT_MS = 1_800_000;
const JVM_FLAGS = [
  '-XX:+UseParallelGC',
  '-XX:+UseTransparentHugePages',
  '-XX:-UseDynamicNumberOfCompilerThreads',
  '-Xms3g',
  '-Xmx3g',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
];
const LOOPBACK_SETTINGS = [
  'rest.address',
  'rest.bind-address',
  'jobmanager.rpc.address',
  'jobmanager.bind-host',
  'taskmanager.host',
  'taskmanager.bind-host',
];
/** As many as Weir gives a subscriber's topic. */
const OUTPUT_PARTITIONS = 3;

function startPeer(bench, name, command, args) {
  const logFile = join(bench.directory, `${name}.log`);
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', openSync(logFile, 'a')] });
  const closed = once(child, 'close');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const untilSaid = async (word) => {
    const limit = setTimeout(() => child.kill('SIGKILL'), RUN_LIMIT_MS);
    let line = await lines.next();
    while (!line.done && line.value !== word) line = await lines.next();
    clearTimeout(limit);
    if (line.done) throw new Error(`${name} ended early:\n${readFileSync(logFile, 'utf8').slice(-4000)}`);
  };
  const stop = async () => {
    child.kill('SIGKILL');
    await closed;
  };
  bench.onClose(stop);
  const ask = (request) => child.stdin.write(`${JSON.stringify(request)}\n`);
  const run = async (request) => {
    ask(request);
    await untilSaid('started');
    const meter = startMeter([child.pid], { broker: bench.stack.info().pids.kafka });
    const compiledBefore = compilerSeconds(child.pid);
    await untilSaid('done');
    const use = { ...meter(), compilerSeconds: compilerSeconds(child.pid) - compiledBefore };
    return { ...use, events: request.count, eventsPerSecond: request.count / use.wallSeconds };
  };
  return { pid: child.pid, ask, untilSaid, run, stop };
}

/** Returns a function that runs it over a feed. */
export function startFloor(bench) {
  const connection = connectionFromProperties(bench.stack.info().kafka);
  const client = { brokers: connection.brokers, ...securityOptions(connection) };
  const { run } = startPeer(bench, 'floor', process.execPath, [join(import.meta.dirname, 'floor.mjs')]);
  return (feed) => run({ ...feed, client });
}

/** Its `run` runs a job over a feed. `backend` is `rocksdb` or `hashmap`. */
export async function startFlink(bench, backend, { set, tagsFile }) {
  const { size, topics } = bench;
  const context = { signal: new AbortController().signal, report: bench.report };
  const java = await provide(JAVA, context);
  const classPath = await buildFlinkJob(context);
  const outputs = outputTopics('flink', set.rules);
  for (const name of outputs) await topics.admin.ensureTopic({ name, partitions: OUTPUT_PARTITIONS });

  const planFile = join(bench.directory, `flink-${backend}.json`);
  const plan = {
    ...flinkSettings(bench, backend),
    rats: [...new Set(RATS)],
    types: TYPES,
    tagsFile,
    secrets: await bench.setup.secrets(),
    subjects: size.subjects,
    cellsCsv: cellsCsv(size),
    fences: fences(size),
    subscriptions: set.rules.map((rule) => ({ ...rule, topic: outputTopic('flink', rule) })),
  };
  writeFileSync(planFile, JSON.stringify(plan), { mode: 0o600 });
  const args = [...JVM_FLAGS, `-Djava.io.tmpdir=${bench.directory}`, '-cp', classPath, 'peer.Main', planFile];
  const peer = startPeer(bench, `flink-${backend}`, java, args);
  const run = async (feed) => {
    const positions = await topics.ends(outputs);
    return { ...(await peer.run(feed)), matches: await topics.matchesFrom(positions) };
  };
  return { ...peer, run };
}

function flinkSettings({ stack, directory }, backend) {
  const { 'sasl.username': user, 'sasl.password': password, ...kafka } = stack.info().kafka;
  const client = {
    ...kafka,
    'sasl.jaas.config': `org.apache.kafka.common.security.scram.ScramLoginModule required username="${user}" password="${password}";`,
    'enable.metrics.push': 'false',
  };
  return {
    consumer: {
      ...client,
      'max.poll.records': '10000',
      'receive.buffer.bytes': '-1',
      'commit.offsets.on.checkpoint': 'false',
      'register.consumer.metrics': 'false',
    },
    producer: { ...client, 'linger.ms': '50', 'batch.size': '32768', 'register.producer.metrics': 'false' },
    flink: {
      ...Object.fromEntries(LOOPBACK_SETTINGS.map((name) => [name, '127.0.0.1'])),
      'rest.bind-port': '0',
      'restart-strategy.type': 'none',
      'pipeline.object-reuse': 'true',
      'pipeline.generic-types': 'false',
      'execution.checkpointing.interval': '10 s',
      'execution.checkpointing.mode': 'AT_LEAST_ONCE',
      'execution.checkpointing.incremental': 'true',
      'execution.checkpointing.dir': `file://${directory}/checkpoints`,
      'state.backend.type': backend,
      'state.backend.rocksdb.timer-service.factory': 'HEAP',
      'state.backend.rocksdb.use-bloom-filter': 'true',
      'state.backend.rocksdb.compression.per.level': 'NO_COMPRESSION',
      // Enough for the block cache to hold all the state.
      'taskmanager.memory.managed.size': '2g',
    },
  };
}

/** Builds into the user's cache, once for each version of the sources, and returns the class path. */
async function buildFlinkJob(context) {
  const hash = createHash('sha256');
  const files = readdirSync(FLINK_PROJECT, { recursive: true }).filter((file) => /\.(java|xml)$/.test(file));
  for (const file of files.sort()) hash.update(readFileSync(join(FLINK_PROJECT, file)));
  const directory = join(userCache(), `flink-peer-${hash.digest('hex').slice(0, 12)}`);
  const maven = await provide(MAVEN, context);
  await installOnce(directory, context.signal, async () => {
    context.report(`Building the Flink job in ${directory}`);
    cpSync(FLINK_PROJECT, directory, { recursive: true });
    const goals = [
      'compiler:compile',
      'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies',
    ];
    await runToEnd(maven, ['--batch-mode', '--quiet', '--strict-checksums', ...goals], {
      what: 'build the Flink job, which needs a JDK',
      cwd: directory,
      signal: context.signal,
    });
  });
  return [join(directory, 'target/classes'), join(directory, 'target/dependency/*')].join(delimiter);
}
