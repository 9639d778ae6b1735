import { InputError } from '../../../shared/input-error.ts';
import { connectionFromProperties, type KafkaClient } from '../../../shared/kafka/client.ts';
import type { Source } from '../../../shared/model/source.ts';
import { locationOf } from '../../../shared/model/source-cluster.ts';
import { sleep } from '../../../shared/runtime/retry.ts';
import { fromKafka } from '../../http/from-kafka.ts';
import type { Services } from '../../sync/services.ts';

const DEADLINE_MS = 10_000;

export interface Cluster extends Pick<KafkaClient, 'admin' | 'openReader'> {
  topicPrefix: string;
}

/** Works on the cluster that a source is read from. If another cluster fails, its admin is told the cause. */
export async function onCluster<T>(
  { kafka: own, log }: Pick<Services, 'kafka' | 'log'>,
  source: Source,
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const { kafka, topicPrefix } = locationOf(source);
  if (kafka === undefined) {
    return fromKafka(log, work({ admin: own.admin, openReader: own.openReader.bind(own), topicPrefix }));
  }
  const other = own.openCluster(connectionFromProperties(kafka));
  const done = new AbortController();
  const deadline = async (): Promise<never> => {
    await sleep(DEADLINE_MS, done.signal);
    throw new Error(`no answer in ${DEADLINE_MS / 1000} seconds`);
  };
  try {
    return await Promise.race([work({ ...other, topicPrefix }), deadline()]);
  } catch (error) {
    if (error instanceof InputError) throw error;
    const path = source.readFrom === 'mirror' ? ['mirror', 'kafka'] : ['kafka'];
    throw new InputError(`Weir cannot read this cluster. ${(error as Error).message}`, path);
  } finally {
    done.abort();
    await other.close();
  }
}
