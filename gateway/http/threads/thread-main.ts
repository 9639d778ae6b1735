/** Where each thread starts. It is given one call at a time. */
import { parentPort } from 'node:worker_threads';
import { type Call, type Outcome, outcomeOf, type Tasks } from './tasks.ts';

async function answer({ url, name, input }: Call): Promise<Outcome> {
  try {
    const { TASKS }: { TASKS: Tasks } = await import(url);
    return { kind: 'result', result: TASKS.functions[name](input as never) };
  } catch (error) {
    return outcomeOf(error);
  }
}

parentPort?.on('message', async (call: Call) => parentPort?.postMessage(await answer(call)));
