/** One stack, and what the parts share on it. Everything is made when it is first needed, and only once. */
import { execFile } from 'node:child_process';
import { createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { startStack } from '../../support/stack.ts';
import { FEEDS } from './feeds.ts';
import { startFlink, startFloor } from './peers.ts';
import { requireSameMatches, Topics } from './topics.ts';
import { runWeir, warmWeir } from './weir-run.ts';
import { ruleSet, WeirSetup } from './weir-setup.ts';
import { events, tagsCsv } from './workload.ts';

const MAX_WARM_UP_EVENTS = 1_000_000;
const PARSER = join(import.meta.dirname, 'parse-lines.mjs');
const PROBE = pathToFileURL(join(import.meta.dirname, 'probe.mjs'));

export class Bench {
  #made = new Map();
  #closers = [];
  #firstMatches = new Map();
  #weirRuns = [];
  #taggedSubjects = 0;
  #warmFor = 0;

  /** Two warm-ups, since the first fresh start makes a JIT compiler throw code away. */
  constructor(options) {
    const { size, rounds, report, abuses, feeds, profileDirectory } = options;
    const { matchers = 2, warmUps = 2, awaitsHorizon = true } = options;
    Object.assign(this, {
      size,
      rounds,
      report,
      abuses,
      feeds,
      profileDirectory,
      matchers,
      warmUps,
      awaitsHorizon,
    });
  }

  async open() {
    this.directory = mkdtempSync(join(tmpdir(), 'weir-bench-'));
    this.onClose(() => rmSync(this.directory, { recursive: true, force: true }));
    const env = {
      NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${PROBE}`,
      BENCH_PROBE_DIRECTORY: this.directory,
    };
    this.stack = await this.#step('Starting the stack', () =>
      startStack({ env, isMeasured: true, matchers: this.matchers }),
    );
    this.onClose(() => this.stack.stop());
    this.topics = new Topics(this.stack);
    this.onClose(() => this.topics.close());
    this.setup = new WeirSetup(this.stack, this.topics);
    this.onClose(() => this.setup.db.close());
    await this.#step('Creating cells, subscribers and fences', () => this.setup.installWorld(this.size));
  }

  onClose(close) {
    this.#closers.push(close);
  }

  async close() {
    while (this.#closers.length > 0) await this.#closers.pop()();
  }

  /** `kind` is a key of `FEEDS`. */
  async feed(size = this.size, kind = 'flat') {
    const { encode, source } = FEEDS[kind];
    const topic = `${encode ? kind : 'events'}-${size.events}-of-${size.subjects}`;
    return {
      ...(await this.#once(`Producing ${topic}`, () => this.topics.produce(topic, size, encode))),
      source,
    };
  }

  /** Every contender first runs over this, uncounted, in the process that is then measured. */
  warmUpFeed() {
    return this.feed({ ...this.size, events: Math.min(this.size.events, MAX_WARM_UP_EVENTS) });
  }

  tagsFile(size = this.size) {
    const file = join(this.directory, `tags-${size.subjects}.csv`);
    return this.#once(`Writing the tags of ${size.subjects} subjects`, async () => {
      await pipeline(tagsCsv(size), createWriteStream(file));
      return file;
    });
  }

  /** Gives Weir this size's tags and rules, and returns the rules. */
  async prepareWeir(size = this.size) {
    await this.setup.signIn();
    if (this.#taggedSubjects !== size.subjects) {
      const file = await this.tagsFile(size);
      await this.#step(`Loading the tags of ${size.subjects} subjects`, () => this.setup.loadTags(file));
      this.#taggedSubjects = size.subjects;
    }
    return this.#once(`Creating ${size.subscriptions} subscriptions`, async () => {
      const set = ruleSet(`s${size.subscriptions}`, size);
      await this.setup.installRules(set);
      return set;
    });
  }

  /** One measured run of Weir, on the workload with `changes` to its size. */
  async weir(name, { changes, matchers = this.matchers, beside } = {}) {
    const size = { ...this.size, ...changes };
    const [set, feed] = [await this.prepareWeir(size), await this.feed(size)];
    // A change of matchers moves shards, which the warm-up waits out.
    if (this.#warmFor !== matchers) {
      const warmUp = await this.warmUpFeed();
      await this.#step('Warming Weir up', () => this.#warmed((each) => warmWeir(this, set, each), warmUp));
      this.#warmFor = matchers;
    }
    return this.#checked(name, size, await runWeir(this, set, feed, { name, matchers, beside }));
  }

  /** One measured run on a feed of `FEEDS`. Its code is new to the matchers, so it has a short warm-up of its own. */
  async weirOn(kind) {
    const { size, matchers } = this;
    const { rules, scenario, countMatches } = FEEDS[kind];
    const usual = await this.prepareWeir(size);
    const set = rules ? { name: kind, rules: rules(kind, size), scenarios: { [kind]: scenario } } : usual;
    await this.setup.installRules(set);
    const [feed, warmUp] = [
      await this.feed(size, kind),
      await this.feed({ ...size, events: Math.ceil(size.events / 4) }, kind),
    ];
    await this.#once(`Warming Weir up on ${kind}`, () =>
      this.#warmed((each) => warmWeir(this, set, each), warmUp),
    );
    const name = `Weir, ${kind}`;
    if (!rules) return this.#checked(name, size, await runWeir(this, set, feed, { name, matchers }));
    const { matches, ...run } = await runWeir(this, set, feed, { name, matchers, keyOf: ({ id }) => id });
    const expected = countMatches(events(size), size);
    if (matches.size !== expected) throw new Error(`${name} made ${matches.size} matches, not ${expected}`);
    return { ...this.#checked(name, size, run), matchCount: expected };
  }

  /** The flat feed, as JSON Lines. */
  async eventsFile(size) {
    const file = join(this.directory, `events-${size.events}-of-${size.subjects}.jsonl`);
    await this.#once(`Writing ${size.events} events of ${size.subjects} subjects to a file`, () =>
      pipeline(function* () {
        for (const { value } of events(size)) yield `${value}\n`;
      }, createWriteStream(file)),
    );
    return file;
  }

  /** The CPU seconds that Node takes to parse that file. */
  async parseSeconds(size) {
    const { stdout } = await promisify(execFile)(process.execPath, [PARSER, await this.eventsFile(size)]);
    return JSON.parse(stdout).cpuSeconds;
  }

  /** The plain run that the parts compare with. */
  async baseline(round) {
    this.#weirRuns[round] ??= await this.weir('Weir');
    return this.#weirRuns[round];
  }

  async floor() {
    const [feed, warmUp] = [await this.feed(), await this.warmUpFeed()];
    const run = await this.#once('Warming the floor up', () => this.#warmed(startFloor(this), warmUp));
    return this.#checked('the floor', this.size, await run(feed));
  }

  async flink(backend) {
    const [feed, warmUp] = [await this.feed(), await this.warmUpFeed()];
    const world = { set: await this.prepareWeir(), tagsFile: await this.tagsFile() };
    const run = await this.#once(`Warming Flink (${backend}) up`, async () =>
      this.#warmed((await startFlink(this, backend, world)).run, warmUp),
    );
    return this.#checked(`Flink (${backend})`, this.size, await run(feed));
  }

  /** A warm Flink with heap state and these rules, for one job on a live feed. */
  async liveFlink(rules) {
    const peer = await startFlink(this, 'hashmap', { set: { rules }, tagsFile: await this.tagsFile() });
    await this.#warmed(peer.run, await this.warmUpFeed());
    return peer;
  }

  /** The matches of the first run at this size, which every later one must equal. */
  matchesAt(size) {
    return this.#firstMatches.get(JSON.stringify(size));
  }

  #checked(name, size, { matches, ...run }) {
    const others = Object.entries(run.otherCpuSeconds).map(
      ([role, seconds]) => `${role} ${seconds.toFixed(1)}`,
    );
    const byRole =
      run.matcherSeconds === undefined
        ? ''
        : ` (matchers ${run.matcherSeconds.toFixed(1)}, ${others.join(', ')})`;
    const rate = Math.round(run.events / run.cpuSeconds);
    this.report(
      `${name}: ${rate} events a CPU-second, ${run.cpuSeconds.toFixed(1)} CPU s, ${run.wallSeconds.toFixed(1)} s${byRole}`,
    );
    if (matches === undefined) return run;
    if (!this.matchesAt(size)) this.#firstMatches.set(JSON.stringify(size), { name, matches });
    requireSameMatches(this.matchesAt(size), { name, matches });
    return { ...run, matchCount: matches.size };
  }

  async #warmed(run, feed) {
    for (let pass = 0; pass < this.warmUps; pass++) await run(feed);
    return run;
  }

  #once(what, make) {
    if (!this.#made.has(what)) this.#made.set(what, this.#step(what, make));
    return this.#made.get(what);
  }

  async #step(what, work) {
    const startMs = performance.now();
    const result = await work();
    this.report(`${what} took ${((performance.now() - startMs) / 1000).toFixed(1)} s`);
    return result;
  }
}
