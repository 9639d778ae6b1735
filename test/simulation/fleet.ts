import { DiskWatch } from '../../matcher/runtime/disk-watch.ts';
import { runWorker } from '../../matcher/worker.ts';
import { TOPICS } from '../../shared/topics.ts';
import { Disk } from './disk.ts';
import { Group } from './group.ts';

const SESSION_TIMEOUT_MS = 3000;
const MACHINES = 3;
const COMPACTED = [TOPICS.changelog, TOPICS.progress, TOPICS.config, TOPICS.usage];

/** Real matchers on a few machines, and the faults that befall them. */
export class Fleet {
  /** A matcher that stops by itself for an unforeseen reason fails the run. */
  errors = [];
  faults = [];
  /** By subscription serial: why any shard ever stopped it, even if no checkpoint came to record that. */
  stopCauses = new Map();

  constructor(world, broker, store, trace, maxHeldMatches = Infinity) {
    Object.assign(this, { world, broker, store, trace });
    this.group = new Group(world, broker);
    this.machines = Array.from({ length: MACHINES }, (_, index) => ({
      index,
      disk: new Disk(world),
      process: null,
    }));
    const { random } = world;
    this.options = {
      packWindowMs: random.pick([100, 400]),
      maxEventsAhead: random.pick([5, 1000]),
      maxEventsApart: random.pick([1, 5, 1000]),
      checkpointIntervalMs: random.pick([700, 2000, 6000]),
      maxLooseMatches: random.pick([3, 1000]),
      maxHeldMatches,
      largeCheckpointCount: 3,
      minRateBacklog: 2,
      sessionTimeoutMs: SESSION_TIMEOUT_MS,
    };
  }

  start(machine) {
    if (machine.process !== null) return;
    const process = { isDead: false, frozenUntilMs: 0, stopping: new AbortController() };
    machine.process = process;
    const disk = new DiskWatch(machine.disk, this.#log(machine));
    const ports = {
      self: {
        id: `${machine.index}/${this.world.nowMs}`,
        name: String(machine.index),
        startedAtMs: this.world.nowMs,
      },
      kafka: this.broker.client(this.group),
      store: this.store,
      disk,
      copies: disk.watch(machine.disk),
      busyShare: () => 0,
      isLive: () => machine.index % 2 === 0,
      takeProfile: () => ({ cpuMsByAccount: new Map(), cpuMs: 0, busyShare: 0, memoryBytes: 0 }),
    };
    const role = { signal: process.stopping.signal, log: this.#log(machine), ready() {} };
    this.world.after(0, process, () => void disk.run(role.signal));
    this.world.after(0, process, () =>
      runWorker(ports, this.options, role)
        .catch((error) => {
          const isForeseen = role.signal.aborted || /compacted away/.test(error.message);
          if (!isForeseen) this.errors.push(error);
        })
        .then(() => this.#end(machine, process)),
    );
  }

  injectFault(deliveryTopics, sourceTopics = []) {
    const { world, broker, group } = this;
    const { random } = world;
    const machine = random.pick(this.machines);
    const { process, disk } = machine;
    const crash = (damage) => () => {
      this.#end(machine, process);
      damage?.call(disk);
    };
    const strike = (struck, topics) => () => {
      const topic = random.pick(topics);
      struck.add(topic);
      world.after(random.between(1000, 15_000), null, () => struck.delete(topic));
    };
    const faults = {
      crash: crash(),
      'crash and wipe': crash(disk.wipe),
      'crash and corrupt': crash(disk.corrupt),
      'power cut': crash(disk.loseUnsyncedWrites),
      'failing disk': () => disk.failFor(random.between(500, 8000)),
      terminate: () => world.after(0, process, () => process.stopping.abort()),
      freeze: () => {
        const frozenMs = random.between(500, 3 * SESSION_TIMEOUT_MS);
        process.frozenUntilMs = world.nowMs + frozenMs;
        if (frozenMs < SESSION_TIMEOUT_MS) return;
        world.after(SESSION_TIMEOUT_MS, null, () => group.expel(process, random.between(0, 4000)));
      },
      zombie: () => group.expel(process, random.between(1000, 8000)),
      'broker down': () => {
        broker.downUntilMs = world.nowMs + random.between(200, 4000);
      },
      'broken topic': strike(broker.brokenTopics, deliveryTopics),
      ...(sourceTopics.length > 0 && { 'source cut off': strike(broker.unreadableTopics, sourceTopics) }),
      compaction: () => {
        for (const [name, partitions] of broker.topics) {
          if (COMPACTED.some((topic) => name.startsWith(topic)))
            for (const each of partitions) each.compact();
        }
      },
    };
    const name = process === null ? 'join' : random.pick(Object.keys(faults));
    this.faults.push(name);
    this.trace(`FAULT ${name}, machine ${machine.index}`);
    if (process === null) this.start(machine);
    else faults[name]();
  }

  #end(machine, process) {
    if (process.isDead) return;
    const { world } = this;
    process.isDead = true;
    machine.process = null;
    world.after(SESSION_TIMEOUT_MS, null, () => this.group.expel(process, 0));
    world.after(world.random.between(100, 6000), null, () => this.start(machine));
  }

  #log(machine, bindings = {}) {
    const write = (details, message) => {
      this.trace(`machine ${machine.index}: ${message} ${JSON.stringify({ ...bindings, ...details })}`);
      const { subscriptionSerial: serial, cause } = details;
      if (serial) this.stopCauses.set(serial, new Set(this.stopCauses.get(serial)).add(cause));
      // A shard starts again after any failure, which would hide a bug that strikes only once.
      if (/^(Type|Range|Syntax|Reference)Error/.test(details.cause))
        this.errors.push(new Error(details.cause));
    };
    return {
      debug: write,
      info: write,
      warn: write,
      error: write,
      child: (more) => this.#log(machine, more),
    };
  }
}
