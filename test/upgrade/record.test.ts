/** Records a release's sample for test/integration/upgrade. */
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openKafka } from '../support/gateway.ts';
import { connect } from '../support/live.ts';
import { rolesOn } from '../support/roles.ts';
import { startServers } from '../support/servers.ts';
import { buildRelease } from './release.ts';
import { matchesOf, readJson, sampleFolder, saveSample, writeJson } from './sample.ts';
import { firstHalf, ROLES, SETTINGS, secondHalf } from './story.ts';

test('the release tells the whole story, and what it has stored halfway is saved', async () => {
  const release = await buildRelease();
  const folder = sampleFolder(readJson(release.folder, 'package.json').version);
  const servers = await startServers();
  onTestFinished(servers.stop);
  const roles = await rolesOn(
    dirname(servers.env.WEIR_STORAGE),
    { ...servers.env, ...SETTINGS },
    ROLES,
    release.main,
  );
  onTestFinished(() => roles.stop());
  const kafka = openKafka(servers.env);
  onTestFinished(() => kafka.close());
  await roles.start();
  const weir = await connect(roles);
  onTestFinished(weir.close);

  const accounts = await firstHalf(weir);
  await roles.stop();
  await saveSample(folder, servers.env, kafka);
  await roles.start();
  await secondHalf(weir, roles.info().gatewayUrl, accounts);
  const matches = await matchesOf(kafka, ['shop', 'bank']);
  expect(matches).toHaveLength(10);
  writeJson(folder, 'answers.json', { accounts, matches });
});
