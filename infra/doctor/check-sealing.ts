import { countOutdatedRows } from '../../gateway/operations/reseal-database.ts';
import { readPublished } from '../../gateway/sync/relay/config-topic.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { Servers } from '../client/servers.ts';
import { type Finding, judged } from './finding.ts';

const MEND =
  'Start every gateway with this key, and keep the earlier one in WEIR_OTHER_SEALING_KEYS until then.';

/** False also if a server does not answer, which its own check reports. */
async function isSetUp({ db, kafka }: Servers): Promise<boolean> {
  const found = await Promise.allSettled([
    db.query("SELECT FROM information_schema.columns WHERE column_name = 'sealed_secret'"),
    kafka.admin.offsetsIfAny(TOPICS.config),
  ]);
  return found.every((each) => each.status === 'fulfilled' && each.value.length > 0);
}

/** Says whether the keys open what is stored, and when a rotation is over. */
export async function* checkSealing(servers: Servers): AsyncIterable<Finding> {
  const { db, kafka, signal, log } = servers;
  if (!(await isSetUp(servers))) {
    yield { grade: 'ok', text: 'found nothing sealed to try it on' };
    return;
  }
  const outdated: [place: string, count: number][] = [
    ['PostgreSQL', await countOutdatedRows(db)],
    [TOPICS.config, (await readPublished(kafka, signal, log)).outdatedSealCount],
  ];
  for (const [place, count] of outdated)
    yield judged(
      count === 0,
      `${place} holds ${count} secrets that are not under WEIR_SEALING_KEY`,
      MEND,
      'warning',
    );
}
