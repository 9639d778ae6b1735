import { pino } from 'pino';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { follow } from '../../shared/kafka/follow.ts';
import { keepRunning, sleep } from '../../shared/runtime/retry.ts';
import { runTogether } from '../../shared/runtime/task.ts';
import { ApiClient, ApiError } from '../client/api-client.ts';
import type { Subscribed } from '../client/print-matches.ts';
import { readPlan } from '../plans/read-plan.ts';
import type { StackFile } from '../stack/stack-file.ts';
import { inventPeople } from './city.ts';
import type { DemoAccount } from './demo-file.ts';
import { DEMO_PLAN_FILE, installCity } from './install.ts';
import { writeInvitation } from './invitation.ts';
import { patiently, QUIET } from './patiently.ts';
import { createFeedTopics, produceFeeds } from './produce.ts';
import { Ticker } from './ticker.ts';

const TICK_MS = 1000;

export interface DemoOptions {
  stack: StackFile;
  directory: string;
  signal: AbortSignal;
}

type Delivery = Subscribed['delivery'];

function openKafka(properties: Record<string, string>): KafkaClient {
  return new KafkaClient(connectionFromProperties(properties), 'weir-city', pino({ level: 'silent' }));
}

/** Installs the simulated city if need be, then produces its feeds and prints its matches until `signal` aborts. */
export async function runDemo({ stack, directory, signal }: DemoOptions): Promise<void> {
  const people = inventPeople();
  const operator = openKafka(stack.kafka);
  try {
    console.log(`Starting a simulated city of ${people.length} people ...`);
    const partitionCounts = await patiently(signal, () => createFeedTopics(operator));
    const admin = new ApiClient(stack.gatewayUrl, stack.admin);
    const account = await installCity({ admin, directory, people, signal });
    const delivery = await patiently(signal, () => findDelivery(new ApiClient(stack.gatewayUrl, account)));
    if (delivery !== undefined) {
      const link = await patiently(signal, () => new ApiClient(stack.gatewayUrl, account).signInLink());
      console.log(`\nTo draw a fence and subscribe, open the console. This link signs in once:\n\n  ${link}`);
    }
    const loops = [(signal: AbortSignal) => produceFeeds(operator, partitionCounts, people, signal)];

    if (delivery === undefined) {
      console.log("The city's feeds are flowing. Its subscriptions were deleted, so no matches are shown.");
    } else {
      const { text, file } = writeInvitation(directory, stack.gatewayUrl, account);
      console.log(`\n${text}\nThese lines are also in ${file}. The demo subscriber's matches follow.\n`);
      const ticker = new Ticker(`To subscribe yourself, paste the lines in ${file}`);
      loops.push(
        (signal) => readMatches(delivery, account, ticker, signal),
        (signal) => printTicks(ticker, signal),
      );
    }
    await runTogether(signal, loops);
  } finally {
    await operator.close();
  }
}

/** The demo's subscriptions share one topic. The user may have deleted any of them, or their subscriber. */
async function findDelivery(api: ApiClient): Promise<Delivery | undefined> {
  try {
    for (const id of Object.keys((await readPlan(DEMO_PLAN_FILE)).subscriptions)) {
      const subscription = await api.find<Subscribed>(`/v1/subscriptions/${id}`);
      if (subscription) return subscription.delivery;
    }
  } catch (error) {
    if (!(error instanceof ApiError && error.problem.code === 'invalid-client')) throw error;
  }
  return undefined;
}

async function readMatches(
  { topic, kafka: properties }: Delivery,
  { kafkaPassword }: DemoAccount,
  ticker: Ticker,
  signal: AbortSignal,
): Promise<void> {
  const kafka = openKafka({ ...properties, 'sasl.password': kafkaPassword });
  const reader = kafka.openReader();
  await keepRunning({ what: `read ${topic}`, signal, log: QUIET }, async () => {
    const followers = (await kafka.admin.offsets(topic)).map(
      ({ partition, endOffset }) =>
        (signal: AbortSignal) =>
          follow(reader, { topic, partition, offset: endOffset, signal, log: QUIET }, (fetched) =>
            fetched.forEach((record) => void ticker.add(JSON.parse(String(record.value())))),
          ),
    );
    await runTogether(signal, followers);
  });
  await kafka.close();
}

async function printTicks(ticker: Ticker, signal: AbortSignal): Promise<void> {
  for (; !signal.aborted; await sleep(TICK_MS, signal)) {
    for (const line of ticker.tick()) console.log(line);
  }
}
