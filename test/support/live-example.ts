import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { eventually } from './eventually.ts';
import { EXAMPLES, outlined } from './examples.ts';
import { ok } from './live.ts';

/** Runs an example on a stack. `runWeir` is the command under test, with the stack's admin in reach. */
export async function expectLiveExample(weir, stack, example, files, runWeir) {
  const read = (path) => readFileSync(path, 'utf8');
  const plan = parse(read(files.plan));
  const [
    {
      topics: [topic],
    },
  ] = Object.values(plan.sources);
  await weir.kafka.admin.ensureTopic({ name: topic, partitions: 1 });
  if (files.cells) await weir.upload('/v1/cells?force=true', read(files.cells));
  if (files.tags) await weir.upload(`/v1/tag-sets/${example}?key=msisdn`, read(files.tags));
  const owner = await weir.subscriber(example);
  const { clientId, clientSecret } = owner.account;
  const applied = await runWeir(['apply', files.plan, '--dir', stack.directory], {
    WEIR_CLIENT_ID: clientId,
    WEIR_CLIENT_SECRET: clientSecret,
  });
  expect(applied, applied.stderr).toMatchObject({ code: 0 });
  const subscriptions = await eventually(async () => {
    const { items } = await ok(owner.get('/v1/subscriptions'));
    expect(new Set(items.map(({ status }) => status))).toEqual(new Set(['active']));
    return items;
  });
  const matches = await owner.matches(subscriptions);
  const events = read(files.events).trim().split('\n');
  await weir.produce(topic, 0, events);
  await weir.untilSettled(topic, events.length);
  await eventually(() => expect(outlined(matches)).toEqual(EXAMPLES[example]));
}
