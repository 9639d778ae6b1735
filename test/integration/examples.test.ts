import { afterAll, beforeAll, it } from 'vitest';
import { runWeir } from '../support/catalogue-cases.ts';
import { filesOf } from '../support/examples.ts';
import { connect } from '../support/live.ts';
import { expectLiveExample } from '../support/live-example.ts';
import { startStack } from '../support/stack.ts';

let stack, weir;

beforeAll(async () => {
  stack = await startStack({ matchers: 1, shards: 2 });
  weir = await connect(stack);
});

afterAll(async () => {
  await weir?.close();
  await stack?.stop();
});

it.each(['visitors', 'flood', 'allowance'])('"%s" gives on the stack what it gives in a replay', (example) =>
  expectLiveExample(weir, stack, example, filesOf(example), runWeir),
);
