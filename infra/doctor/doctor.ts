import { type Servers, withServers } from '../client/servers.ts';
import { checkKafka } from './check-kafka.ts';
import { checkPostgres } from './check-postgres.ts';
import { checkRedis } from './check-redis.ts';
import { checkSealing } from './check-sealing.ts';
import { checkStorage } from './check-storage.ts';
import type { Finding } from './finding.ts';

const CHECKS: Record<string, (servers: Servers) => AsyncIterable<Finding>> = {
  Kafka: checkKafka,
  PostgreSQL: checkPostgres,
  Redis: checkRedis,
  Storage: checkStorage,
  'Sealing key': checkSealing,
};

/** Prints each finding as it comes. Returns whether Weir can run. */
export function runDoctor(): Promise<boolean> {
  return withServers(async (servers) => {
    const counts = { ok: 0, warning: 0, fault: 0 };
    const print = ({ grade, text, mend }: Finding): void => {
      counts[grade]++;
      console.log(`  ${grade.padEnd(9)}${text}${mend ? `\n${' '.repeat(11)}${mend}` : ''}`);
    };
    for (const [title, check] of Object.entries(CHECKS)) {
      console.log(title);
      try {
        for await (const finding of check(servers)) print(finding);
      } catch (error) {
        print({ grade: 'fault', text: `the check broke off: ${(error as Error).message}` });
      }
    }
    console.log(`\nFaults: ${counts.fault}. Warnings: ${counts.warning}.`);
    return counts.fault === 0;
  });
}
