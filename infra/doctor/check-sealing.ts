import { readPublished } from '../../gateway/relay/config-topic.ts';
import { countOutdatedRows } from '../../gateway/sealing/reseal-database.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { Servers } from '../client/servers.ts';
import { type Finding, judged } from './finding.ts';

const MEND =
  'Start every gateway with this key, and keep the earlier one in WEIR_OTHER_SEALING_KEYS until then.';

/** Says when a rotation is over. Before a gateway has set the cluster up there is nothing to check. */
export async function* checkSealing({ db, kafka, signal, log }: Servers): AsyncIterable<Finding> {
  const columns = await db.query(
    "SELECT FROM information_schema.columns WHERE column_name = 'sealed_secret'",
  );
  if (columns.length === 0 || (await kafka.admin.offsetsIfAny(TOPICS.config)).length === 0) {
    yield { grade: 'ok', text: 'nothing is sealed yet' };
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
