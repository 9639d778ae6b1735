import { expect } from 'vitest';
import { sleep } from '../../shared/runtime/retry.ts';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';

const MAX_STAGGER_MS = 2500;
/** A small cluster has grown in about this long. */
const MAX_STAGGER_IN_RESHARDING_MS = 600;
const EDITION_INTERVAL_MS = 6000;

const restartAfter = (signal, meanwhile) => ({
  target: 'matcher',
  async inflict({ matcher }) {
    const how = await matcher.end(signal);
    if (signal === 'SIGTERM') expect(how).toBe('exit code 0');
    meanwhile?.(matcher);
    await matcher.start();
  },
});

/** The stack starts it again. `works` rejects until what depends on it works again. */
const kill = (target, works) => ({
  target,
  async inflict(scene) {
    process.kill(scene.cluster.pidOf(target), 'SIGKILL');
    await eventually(() => works(scene));
  },
});

let canaries = 0;

/** A change that reaches every shard has passed the gateway, PostgreSQL, the relay and Kafka. */
async function subscribes({ bystander, scenario }) {
  const id = `canary-${canaries++}`;
  await bystander.subscribe({ id, scenario, filter: { event: { amount: [-1] } } });
}

const loadsTags = ({ cluster }) => cluster.weir.upload('/v1/tag-sets/spare?key=phone', 'phone,spare\n1,1');

/** Each `inflict` resolves once its victim is back. */
export const FAULTS = {
  'kill matcher': restartAfter('SIGKILL'),
  'wipe disk': restartAfter('SIGKILL', (matcher) => matcher.wipeDisk()),
  'corrupt disk': restartAfter('SIGKILL', (matcher) => matcher.corruptDisk()),
  'stop matcher': restartAfter('SIGTERM'),
  'freeze matcher': {
    target: 'matcher',
    async inflict({ matcher, freezeMs }) {
      matcher.signal('SIGSTOP');
      await sleep(freezeMs);
      matcher.signal('SIGCONT');
    },
  },
  'kill Kafka': kill('kafka', subscribes),
  'kill PostgreSQL': kill('postgres', subscribes),
  'kill Redis': kill('redis', loadsTags),
  'kill gateway': kill('gateway', subscribes),
};

/**
 * Deals faults into rounds: the kinds in `alone` get one each, and `together` (how many of each kind) overlap,
 * up to three at a time. No process is the victim of two faults in one round. So many rounds as there are
 * `reshardings` begin at the split of one, and in each of those a matcher is killed.
 */
export function planRounds(random, { alone, together, reshardings }, matcherCount) {
  const deck = random.shuffle(
    Object.entries(together).flatMap(([kind, count]) => new Array(count).fill(kind)),
  );
  const rounds = [];
  for (const kind of deck) {
    const { target } = FAULTS[kind];
    const hasRoom = (round) =>
      round.length < 3 &&
      round.filter((other) => FAULTS[other].target === target).length <
        (target === 'matcher' ? matcherCount : 1);
    const round = rounds.find(hasRoom);
    if (round) round.push(kind);
    else rounds.push([kind]);
  }
  const isDeadly = (kinds) =>
    kinds.some((kind) => ['kill matcher', 'wipe disk', 'corrupt disk'].includes(kind));
  const growing = rounds.filter(isDeadly).slice(0, reshardings);
  return random.shuffle([...alone.map((kind) => [kind]), ...rounds]).map((kinds) => {
    const victims = random.shuffle(Array.from({ length: matcherCount }, (_, index) => index));
    const grows = growing.includes(kinds);
    const strikes = kinds.map((kind, index) => ({
      kind,
      afterMs: index === 0 ? 0 : random.below(grows ? MAX_STAGGER_IN_RESHARDING_MS : MAX_STAGGER_MS),
      matcherIndex: FAULTS[kind].target === 'matcher' ? victims.pop() : undefined,
    }));
    return { grows, strikes };
  });
}

/** Stages one edition of the tags after another, and puts it in force, until `signal` aborts. Resolves with the last. */
export async function keepLoadingTags(trial, signal) {
  let edition = 0;
  for (; !signal.aborted; await sleep(EDITION_INTERVAL_MS, signal)) {
    edition++;
    await eventually(() => trial.loadTags(edition));
  }
  return edition;
}

/** Creates and deletes fences and subscriptions until `signal` aborts. Resolves with the changes accepted. */
export async function churn(subscriber, plan, random, signal) {
  const bodies = Object.values(plan.subscriptions).map(({ audience, channel, ...body }) => body);
  let accepted = 0;
  // A call may fail, since its servers are being killed.
  const attempt = (call) =>
    ok(call).then(
      () => accepted++,
      () => {},
    );
  for (; !signal.aborted; await sleep(400, signal)) {
    const id = `passing-${random.below(6)}`;
    const body = structuredClone(random.pick(bodies));
    if (body.params?.fences) body.params.fences = [id];
    if (body.params?.seconds) body.params.seconds = 100 + random.below(1000);
    const fence = { cells: [`c${random.below(40)}`], graceSeconds: 10 + random.below(200) };
    await attempt(subscriber.delete(`/v1/subscriptions/${id}`));
    await attempt(subscriber.put(`/v1/fences/${id}`, fence));
    await attempt(subscriber.post('/v1/subscriptions', { ...body, id, filter: { event: { amount: [50] } } }));
  }
  return accepted;
}
