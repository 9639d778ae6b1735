/** Drives the real core through a script, the way a worker would: changes into a book, events into packs. */

import { toCloudEvent } from '../../matcher/core/delivery/cloud-event.ts';
import { PackReader, PackWriter } from '../../matcher/core/events/pack.ts';
import type { Match } from '../../matcher/core/match.ts';
import { Coverages } from '../../matcher/core/rules/coverages.ts';
import { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { SubjectTags } from '../../matcher/core/rules/subject-tags.ts';
import { Shard } from '../../matcher/core/shard.ts';
import { finish } from '../../matcher/core/state/steps.ts';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { CELL_TABLE_KEY, ownedKey } from '../../shared/config/change.ts';
import { settingsThatReset } from '../../shared/model/kept-state.ts';
import { sourceBody } from '../../shared/model/source.ts';
import { ALL_GRANTS } from '../../shared/model/subscriber.ts';
import { decodeEntry } from '../../shared/shard-log/entry.ts';
import { shardOf, subjectOf, toSubjectKey } from '../../shared/subject.ts';
import type { Script, ScriptEvent, Step } from '../reference/script.ts';

export const SOURCE = 'feed';
const SOURCE_SERIAL = 2;
const OTHER_SERIAL = 3;
const OTHER_FIELDS = { quota: 'number', segment: 'string' };
const OWNER = 'acme';
const SUBSCRIBER = { secret: 'secret', grants: ALL_GRANTS, quotas: {} };
const FIELDS = {
  rat: 'string',
  level: 'number',
  amount: 'number',
  extra: 'json',
  ref: 'string',
  part: 'number',
};
/** In the order in which the events of one instant count. Partition 10 sorts after 2 only as a number. */
const LANES = [
  { topic: 'a', partition: 2, epoch: 0 },
  { topic: 'a', partition: 10, epoch: 0 },
  { topic: 'b', partition: 0, epoch: 0 },
];

export type CoreStep =
  | Step
  | { type: 'source'; body: object }
  | { type: 'erasure'; subjects: string[] }
  | { type: 'opt-out'; id: string; body: object | null }
  | { type: 'audience'; id: string; body: object }
  /** As when every source is known to be drained. */
  | { type: 'stop-waiting' }
  | { type: 'pack'; events: ScriptEvent[] }
  | { type: 'stall'; clockMs: number; wallMs: number };

export interface CoreOptions {
  shardCount?: number;
  /** After every so many steps, throws away all but the checkpoint and a compacted config history. */
  restoreEvery?: number;
  /** After each step, each shard does one part of its next checkpoint ahead. */
  checkpointsAhead?: boolean;
  /** After each of these steps, every shard gives way to two heirs. */
  splitsAfter?: number[];
  /** Stops each clock advance after so many matches, and goes on from a checkpoint. For one shard. */
  maxMatches?: number;
  /** The book has every change of the script from the start. */
  isBookAhead?: boolean;
  /** The book drops each config as soon as the shards are past it. */
  forgets?: boolean;
  /** One marker covers each run of config changes. */
  joinsMarkers?: boolean;
  /** Called before each step, and before each part of an advance. */
  beforeCall?: (shard: Shard) => void;
  /** Called with each match as the core has it, and its CloudEvent's id. For one shard. */
  onMatch?: (match: Match, id: string, shard: Shard) => void;
  /** Live tags of the script's own source, by name. They take the place of loaded ones. */
  ownTags?: Record<string, object>;
  /** Announcements become broadcasts. After each step, and each early stop, it draws their slices as this says. */
  pace?: { below(count: number): number; chance(share: number): boolean; share: number };
}

function areaOf({ cells, box }) {
  if (cells) return { kind: 'cells', cells, bufferMeters: 0 };
  const [west, south, east, north] = box;
  return {
    kind: 'polygons',
    polygons: [[[west, south, east, south, east, north, west, north]]],
    bufferMeters: 0,
  };
}

/** The changes that the gateway would make, and which step makes which. Tables are kept by file name. */
function configOf(steps, source, other, ownTags) {
  const changes = [];
  const current = new Map();
  const files = new Map();
  const add = (kind, key, make) => {
    const number = changes.length + 1;
    const value = make(current.get(`${kind} ${key}`), number);
    current.set(`${kind} ${key}`, value);
    return changes.push({ number, kind, key, value });
  };
  const store = (table) => `file-${files.set(`file-${files.size}`, table).size - 1}`;
  add('subscriber', OWNER, () => SUBSCRIBER);
  add('source', SOURCE, (_, serial) => ({ serial, body: source, startOffsets: [] }));

  if (other)
    add('source', 'other', (_, serial) => ({
      serial,
      body: { ...source, fields: OTHER_FIELDS },
      startOffsets: [],
    }));
  for (const field of other?.liveTags ?? []) {
    const body = { source: 'other', kind: 'last', field };
    add('live-tag', field, (_, serial) => ({ serial, type: OTHER_FIELDS[field], body, history: null }));
  }
  for (const [name, body] of Object.entries(ownTags))
    add('live-tag', name, (_, serial) => ({
      serial,
      type: 'number',
      body: { source: SOURCE, ...body },
      history: null,
    }));

  const numbers = steps.map(({ type, id, body, table, paused, subjects, topic = 'out' }) => {
    const owned = (make) =>
      add(
        type,
        ownedKey(OWNER, id),
        (old, next) => body && { serial: old?.serial ?? next, subscriber: OWNER, id, ...make(old, next) },
      );
    if (type === 'cells') {
      const file = store(CellTable.from(Object.entries(table).map(([cell, point]) => [cell, ...point])));
      return add(type, CELL_TABLE_KEY, () => ({ file }));
    }
    if (type === 'source') return add(type, SOURCE, (old) => ({ ...old, body: { ...source, ...body } }));
    if (type === 'erasure') return add(type, `erasure-${changes.length}`, () => ({ subjects }));
    if (type === 'opt-out') return add(type, id, () => body);
    if (type === 'audience') return owned(() => body);
    if (type === 'tags')
      return add('tag-set', 'tags', () => ({
        directory: store(table),
        tags: Object.keys(OTHER_FIELDS).map((name) => ({ name, type: OTHER_FIELDS[name] })),
      }));
    if (type === 'fence') {
      return owned(() => ({
        area: areaOf(body),
        graceSeconds: body.graceSeconds,
        silenceSeconds: body.silenceSeconds,
      }));
    }
    if (type === 'subscription') {
      return owned((old, next) => ({
        body,
        topic,
        activation: paused ? null : (old?.activation ?? next),
        pausedByAdmin: paused === 'by admin' || undefined,
        hasEnded: paused === 'ended',
      }));
    }
    if (type !== 'scenario') return undefined;
    return add(type, id, (old, next) => {
      const keepsState = old && body && settingsThatReset(old.body, body).length === 0;
      return body && { serial: keepsState ? old.serial : next, body };
    });
  });
  return { changes, numbers, files };
}

function tagsOf(table, tagsRead) {
  const subjects = Object.keys(table);
  const rows = {
    rowOf: (key) => subjects.indexOf(subjectOf(key)),
    column: (tag) => ({ valueAt: (row) => table[subjects[row]][tag] }),
  };
  return new SubjectTags([{ rows, tags: [...tagsRead] }]);
}

function packOf(events, sourceSerial) {
  const pack = new PackWriter({ sourceSerial, configNumber: sourceSerial });
  for (const {
    subject,
    timeMs,
    cell = null,
    point: [lon, lat] = [Number.NaN, Number.NaN],
    fields,
    lane,
    offset,
  } of events) {
    pack.add(
      { subject: toSubjectKey(subject), timeMs, cell, lon, lat, fieldsJson: JSON.stringify(fields) },
      LANES[lane],
      offset,
    );
  }
  return new PackReader(decodeEntry(pack.seal()).body);
}

/** What is left of the config topic at `number` after compaction: each living thing's last change. */
function compactedBook(changes, number) {
  const last = new Map(changes.slice(0, number).map((change) => [`${change.kind} ${change.key}`, change]));
  const book = new RuleBook();
  for (const change of [...last.values()].sort((a, b) => a.number - b.number))
    if (change.value) book.apply(change);
  book.forgetBefore(number);
  return book;
}

export const putInto = (store) => (key, value) => (value ? store.set(key, value) : store.delete(key));

/** Returns the CloudEvents as a subscriber would parse them, in the order sent, and the matches `made` for them. */
export function runCore(
  { steps, timeZone, other }: Omit<Script, 'steps'> & { steps: (CoreStep & { isOther?: boolean })[] },
  options: CoreOptions = {},
) {
  const { ownTags = {}, shardCount = 1, restoreEvery = Number.POSITIVE_INFINITY } = options;
  const source = sourceBody.parse({
    topics: ['a', 'b'],
    subject: 'who',
    time: 'ts',
    cell: 'cell',
    fields: FIELDS,
    timeZone,
  });
  const { changes, numbers, files } = configOf(steps, source, other, ownTags);
  const matches = [];
  const made = [];
  const onMatch = (match) => {
    made.push(match);
    matches.push(JSON.parse(JSON.stringify(toCloudEvent(match, SUBSCRIBER, source))));
    options.onMatch?.(match, matches.at(-1).id, shards[0]);
  };
  let book = new RuleBook();

  const load = (number, earlier?) => {
    for (const change of changes.slice(book.latestNumber, options.isBookAhead ? undefined : number))
      book.apply(change);
    const cells = files.get(book.entities.cells.at(CELL_TABLE_KEY, number)?.file) ?? CellTable.EMPTY;
    const table = files.get(book.entities['tag-set'].at('tags', number)?.directory) ?? {};
    return {
      number,
      book,
      coverages: new Coverages(book, { number, foreseenThrough: 0 }, cells, earlier),
      tags: tagsOf(
        table,
        [...book.tagsRead()].filter((tag) => !other?.liveTags.includes(tag) && !(tag in ownTags)),
      ),
    };
  };
  let stores = Array.from({ length: shardCount }, () => new Map<string, Buffer>());
  const { pace } = options;
  const open = (config, store) =>
    new Shard(config, onMatch, (key) => store.get(key), { isPaced: pace !== undefined });
  let shards = stores.map((store) => open(load(SOURCE_SERIAL), store));
  const drawSlices = () => {
    for (const shard of pace ? shards : []) {
      for (
        let ready = shard.readyBroadcasts();
        ready.length > 0 && pace.chance(pace.share);
        ready = shard.readyBroadcasts()
      )
        ready[pace.below(ready.length)].sendSlice(1, 1 + pace.below(2));
    }
  };
  const finishBroadcasts = (shard, isDue = (_serial) => true) => {
    while (shard.broadcasting().some(isDue) && shard.readyBroadcasts().length > 0)
      shard.readyBroadcasts()[0].sendSlice();
  };
  const configure = (shard, config) => {
    const isEnding = (serial) =>
      [...book.entities.subscription.allAt(shard.config.number)].some(
        ([key, old]) =>
          old.serial === serial &&
          book.entities.subscription.at(key, config.number)?.activation !== old.activation,
      );
    // Its end would cut the broadcast short, wherever it stood.
    finishBroadcasts(shard, isEnding);
    shard.configure(config);
  };
  const checkpoint = () => {
    shards.forEach((shard, index) => {
      shard.checkpoint(putInto(stores[index]));
    });
    return stores;
  };
  const partsAhead = new WeakMap();
  const checkpointAhead = (shard, index) => {
    const parts = partsAhead.get(shard) ?? shard.checkpointAhead(putInto(stores[index]));
    const { done, value } = parts.next();
    partsAhead.set(shard, done ? undefined : parts);
    if (!done) finish(value);
  };

  let stops = 0;
  steps.forEach((step, at) => {
    const sourceSerial = step.isOther ? OTHER_SERIAL : SOURCE_SERIAL;
    shards.forEach((shard, index) => {
      options.beforeCall?.(shard);
      if (step.type === 'event' || step.type === 'pack') {
        const events = step.type === 'pack' ? step.events : [step.event];
        const own = events.filter(({ subject }) => shardOf(toSubjectKey(subject), shards.length) === index);
        if (own.length > 0) shard.ingest(packOf(own, sourceSerial));
      } else if (step.type === 'clock' || step.type === 'stall') {
        const stalledAtMs = step.type === 'stall' ? step.wallMs : null;
        const advance = {
          sourceSerial,
          configNumber: sourceSerial,
          clockMs: step.clockMs,
          stalledAtMs,
        };
        while (!shards[index].advance(advance, options.maxMatches)) {
          drawSlices();
          if (++stops % 2 === 0) shards = checkpoint().map((store) => open(shard.config, store));
          options.beforeCall?.(shards[index]);
        }
      } else if (step.type === 'stop-waiting') {
        shard.stopWaiting();
      } else if (!options.joinsMarkers || numbers[at + 1] === undefined) {
        configure(shard, load(numbers[at], shard.config.coverages));
      }
    });
    drawSlices();
    const { number } = shards[0].config;
    if (options.forgets) book.forgetBefore(number);
    if (options.splitsAfter?.includes(at)) {
      stores = shards.flatMap((parent, index) =>
        [2 * index, 2 * index + 1].map((heir) => {
          const store = new Map<string, Buffer>();
          const isHeirs = (subject) => shardOf(subject, 2 * shards.length) === heir;
          parent.bequeath(isHeirs, heir % 2 === 0, putInto(store));
          return store;
        }),
      );
      shards = stores.map((store) => open(shards[0].config, store));
    }
    if (options.checkpointsAhead) shards.forEach(checkpointAhead);
    if ((at + 1) % restoreEvery !== 0) return;
    book = compactedBook(changes, number);
    shards = checkpoint().map((store) => open(load(number), store));
  });
  for (const shard of shards) finishBroadcasts(shard);
  return { matches, made, shards, book, checkpoint, stops };
}
