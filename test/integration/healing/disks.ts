import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { choosePorts } from '../../../infra/stack/ports.ts';
import { SHARDS } from '../../chaos/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { addFeed, cluster, range, untilMatched } from './setup.ts';

describe('a matcher whose disk fails', () => {
  it.runIf(process.platform === 'linux')(
    'leaves its shards to another and is not ready, at its start or later, and comes back by itself',
    async () => {
      const { send, matches } = await addFeed('disk');
      const { port } = await choosePorts(['port'], {});
      // A file in the folder's place stops even root.
      const disk = join(cluster.directory, `matcher-${cluster.matchers.length + 1}`);
      writeFileSync(disk, '');
      const ailing = await cluster.addMatcher({ WEIR_METRICS_PORT: String(port) });
      onTestFinished(() => ailing.end('SIGTERM'));
      const untilReadyz = (status, text) =>
        eventually(async () => {
          const answer = await fetch(`http://127.0.0.1:${port}/readyz`);
          expect([answer.status, await answer.text()]).toEqual([status, expect.stringMatching(text)]);
        });
      await untilReadyz(503, /WEIR_STATE_DIR.*EEXIST/);
      await send(0, 50);
      await untilMatched(matches, range(0, 50));
      expect(ailing.logged('dropped the shard')).toEqual([]);

      rmSync(disk);
      await untilReadyz(200, /^$/);
      await eventually(() => expect(ailing.logged('restored')).toHaveLength(SHARDS / 2));

      // From here the kernel lets none of its files grow, as on a full disk.
      execFileSync('prlimit', [`--pid=${ailing.pid}`, '--fsize=0:']);
      await send(50, 100);
      await untilReadyz(503, /file too large/i);
      await send(100, 150);
      await untilMatched(matches, range(0, 150));
      expect(ailing.logged('can hold shards again')).toHaveLength(1);
    },
  );
});
