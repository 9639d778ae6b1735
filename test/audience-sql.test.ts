import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { Replay } from '../matcher/replay/replay.ts';
import { checkAudience, underTags } from '../shared/audiences/audience.ts';
import { queryOf } from '../shared/audiences/query.ts';
import { sourceBody } from '../shared/model/source.ts';
import { ALL_GRANTS } from '../shared/model/subscriber.ts';
import { subscriptionBody } from '../shared/model/subscription.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { cutFor } from '../shared/storage/shard-files.ts';
import { toSubjectKey } from '../shared/subject.ts';
import { buildList } from '../tag-loader/audiences/build-list.ts';
import { TagTable } from '../tag-loader/audiences/tag-table.ts';
import { buildTagSet } from '../tag-loader/build-tag-set.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-audience-sql-'));
const store = openStore(join(folder, 'store'));
afterAll(() => rmSync(folder, { recursive: true }));

const SHARD_COUNTS = [2, 8, 4];
const SETS = [
  { 'a"; DROP TABLE subjects; --': 'string', age: 'number', 'x.y': 'string' },
  { ['__proto__']: 'string', key: 'number', 城市: 'string[]', serial: 'string' },
  { x: 'number[]', $1: 'string' },
];
const TYPES = new Map(SETS.flatMap(Object.entries));
const SUBJECTS = Array.from({ length: 120 }, (_, i) => [`139${i}`, `0${i}`, `+86${i}`, `ü'${i}`][i % 4]);
const TEXTS = [
  'x',
  'X',
  'xyx',
  "o'x",
  'x%',
  'x_x',
  'x\\',
  'x*',
  'x.',
  'ß',
  'SS',
  'ǆ',
  'ı',
  'I',
  'ας',
  'ΑΣ',
  '杭州',
  'x\u00e9',
  'Xe\u0301',
  '😀x',
].concat(['x\ny', 'x\0y', '10.0.0.1', '10.1.0.1', '::1', '::ffff:10.0.0.1', '1', 'null', '["x"]']);
const list = (item, maxLength) => fc.array(item, { minLength: 1, maxLength });
const storedText = fc.constantFrom(...TEXTS);
const text = fc.oneof(storedText, fc.constantFrom('s', 'Σ', '%', '_', '\\', '😀', 's1', '10.', ''));
const filled = text.filter(Boolean);
const number = fc.constantFrom(0, 1, 2, -1, 0.1, 0.3, 1.5, 18, 2 ** 31, -1e15, 1e-7);

const anyTextTest = fc.oneof(
  text,
  ...['prefix', 'suffix'].map((part) =>
    fc.record({ [part]: fc.oneof(text, fc.record({ 'equals-ignore-case': text })) }),
  ),
  fc.record({ 'equals-ignore-case': text }),
  fc.record({
    wildcard: fc.constantFrom(
      '*',
      'x*',
      '*x',
      'x*y',
      'x*x',
      '*%',
      '*_*',
      'x\\*',
      '*\\\\',
      '*.',
      '😀*',
      '*e\u0301',
      '*\0*',
      's*1',
    ),
  }),
  fc.record({ cidr: fc.constantFrom('10.0.0.0/8', '10.0.0.0/16', '0.0.0.0/0', '::/0', '::ffff:0:0/96') }),
  fc.record({
    'anything-but': fc.oneof(
      text,
      list(text, 3),
      ...['prefix', 'suffix', 'equals-ignore-case'].map((name) => fc.record({ [name]: list(filled, 2) })),
      fc.constant({ wildcard: ['x*', '*1'] }),
    ),
  }),
  fc.record({ 'none-of': list(fc.oneof(text, fc.constant(null)), 3) }),
  fc.oneof(fc.constant(null), fc.record({ exists: fc.boolean() })),
);
const anyNumberTest = fc.oneof(
  number,
  fc.record({ numeric: fc.tuple(fc.constantFrom('<', '<=', '=', '>=', '>'), number) }),
  fc.tuple(number, number).map(([min, width]) => ({ numeric: ['>', min, '<=', min + Math.abs(width) + 1] })),
  fc.record({ 'anything-but': list(number, 3) }),
  fc.record({ 'none-of': list(number, 3) }),
  fc.oneof(fc.constant(null), fc.record({ exists: fc.boolean() })),
);
const anyField = fc.oneof(
  ...[...TYPES].map(([name, type]) =>
    fc.tuple(fc.constant(name), list(type.startsWith('number') ? anyNumberTest : anyTextTest, 3)),
  ),
);
const anyTags = (depth) =>
  list(
    depth === 0
      ? anyField
      : fc.oneof(
          anyField,
          anyField,
          fc.tuple(fc.constant('$or'), fc.tuple(anyTags(depth - 1), anyTags(depth - 1))),
        ),
    2,
  ).map(Object.fromEntries);
const anyFilter = fc.oneof(
  anyTags(2),
  anyTags(2).map((tags) => ({ tags })),
);

const VALUES = { string: storedText, number, 'string[]': list(storedText, 3), 'number[]': list(number, 3) };

function randomRows(types, seed) {
  const cells = Object.entries(types).map(([name, type]) =>
    // Enough distinct values that a test of them is a join.
    fc.tuple(
      fc.constant(name),
      fc.option(name === 'serial' ? fc.nat(999).map((n) => `s${n}`) : VALUES[type], { freq: 4 }),
    ),
  );
  return fc
    .sample(fc.option(fc.tuple(...cells), { freq: 3 }), { seed, numRuns: SUBJECTS.length })
    .flatMap((row, i) => (row ? [Object.fromEntries([['who', SUBJECTS[i]], ...row])] : []));
}

/** The sets, and a list of every third subject. Each is cut for the next of the counts, as if loaded between growths. */
async function storeTables(tables, seed, shardCounts) {
  const directoryOf = (i) => cutFor(`${seed}-${i}`, shardCounts[(seed + i) % shardCounts.length]);
  const sets = [];
  for (const [i, rows] of tables.entries()) {
    const path = join(folder, 'table.jsonl');
    writeFileSync(path, rows.map((row) => JSON.stringify(row)).join('\n'));
    const types = new Map(Object.entries(SETS[i]));
    sets.push(
      await buildTagSet(path, {
        key: 'who',
        firstShardCount: 1,
        store,
        directory: directoryOf(i),
        types,
      }),
    );
  }
  const keys = SUBJECTS.filter((_, i) => i % 3 === 0).map(toSubjectKey);
  const directory = directoryOf(tables.length);
  const listed = await buildList(
    { batches: () => [{ keys, progress: 1 }] },
    { store, directory, firstShardCount: 1 },
  );
  return { sets, list: { body: null, directory, listed } };
}

/** Sends an event of each subject through the real core, and returns whom each subscription matched. */
async function matchedBy(sets, cases) {
  const changes = [];
  const add = (kind, key, value) => changes.push({ number: changes.length + 1, kind, key, value });
  const source = sourceBody.parse({ topics: ['t'], subject: 'who', time: 'ts' });
  add('source', 'feed', { serial: 1, body: source, startOffsets: [] });
  add('scenario', 'any', { serial: 2, body: { source: 'feed', kind: 'event' } });
  for (const set of sets) add('tag-set', set.directory, set);
  cases.forEach(({ members: { body, directory }, grants }, i) => {
    add('subscriber', `s${i}`, { secret: 'secret', grants, quotas: {} });
    for (const member of ['audience', 'excludeAudience']) {
      const [serial, id] = [changes.length + 1, `${member}-${i}`];
      const body = subscriptionBody.parse({ scenario: 'any', [member]: 'a' });
      add('subscription', `s${i}/${id}`, {
        serial,
        subscriber: `s${i}`,
        id,
        body,
        topic: 'out',
        activation: serial,
      });
    }
    // After its subscriptions, as compaction can leave it.
    add('audience', `s${i}/a`, {
      serial: changes.length + 1,
      ...(body ? { filter: underTags(body.filter) } : { directory }),
    });
  });
  const replay = await Replay.open(changes, store);
  for (const subject of SUBJECTS) {
    replay.add('feed', {
      subject: toSubjectKey(subject),
      timeMs: 1000,
      cell: null,
      lon: NaN,
      lat: NaN,
      fieldsJson: '{}',
    });
  }
  const matches = [...replay.run()];
  return (id) => matches.filter(({ data }) => data.subscription === id).map(({ subject }) => subject);
}

const derive = (queries) =>
  TagTable.derive(queries, { store, firstShardCount: 1, signal: new AbortController().signal }, folder);

async function membersOf(table, query) {
  const members = [];
  for await (const batch of table.members(query)) members.push(...batch);
  return members.sort();
}

test.each([1, 2, 3])(
  'SQL and the matcher agree on random filters over random tables (seed %i)',
  async (seed) => {
    const tables = SETS.map((types, i) => randomRows(types, seed * 10 + i));
    const [whole, split] = [
      await storeTables(tables, seed, [1]),
      await storeTables(tables, seed, SHARD_COUNTS),
    ];
    const drawn = fc.sample(fc.tuple(anyFilter, fc.option(anyTags(1), { freq: 2 })), { seed, numRuns: 80 });
    const casesOn = (stored) =>
      drawn.map(([filter, scope], i) => ({
        members: i % 40 === 0 ? stored.list : { body: { filter }, directory: null, listed: null },
        grants: { ...ALL_GRANTS, scope: scope ? { tags: scope } : undefined },
      }));
    const matched = await matchedBy(whole.sets, casesOn(whole));
    const queries = casesOn(split).map(({ members, grants }) =>
      queryOf(members, grants, { sets: split.sets, types: TYPES }),
    );
    expect(queries.filter((query) => 'reason' in query)).toEqual([]);
    const known = new Set(tables.flat().map(({ who }) => who));

    const table = await derive(queries);
    const sizes = await table.count(queries);
    for (const [i, query] of queries.entries()) {
      const [inside, outside] = [matched(`audience-${i}`), matched(`excludeAudience-${i}`)];
      const expected = inside.filter((subject) => query.isList || known.has(subject)).sort();
      expect({ size: sizes[i], members: await membersOf(table, query) }, JSON.stringify(drawn[i])).toEqual({
        size: expected.length,
        members: expected,
      });
      expect(inside.filter((subject) => outside.includes(subject))).toEqual([]);
      if (!drawn[i][1]) expect(inside.length + outside.length).toBe(SUBJECTS.length);
    }
    await table.close();
    expect(sizes.filter((size) => size > 0 && size < known.size).length).toBeGreaterThan(queries.length / 2);
  },
);

const filterQuery = (filter, sets, grants = ALL_GRANTS) =>
  queryOf({ body: { filter }, directory: null, listed: null }, grants, { sets, types: TYPES });

test('a filter that passes the untagged counts nobody whom only ungranted sets know', async () => {
  const tables = SETS.map((types, i) => randomRows(types, 40 + i));
  const { sets } = await storeTables(tables, 4, SHARD_COUNTS);
  const queries = [['age'], '*'].map((tags) =>
    filterQuery({ age: [{ 'none-of': [-5] }] }, sets, { ...ALL_GRANTS, tags }),
  );
  const table = await derive(queries);
  expect(await table.count(queries)).toEqual([
    tables[0].length,
    new Set(tables.flat().map(({ who }) => who)).size,
  ]);
  await table.close();
});

test('a size leaves out those who have opted out, named or listed, unless the subscriber is exempt', async () => {
  const tables = SETS.map((types, i) => randomRows(types, 70 + i));
  const { sets, list } = await storeTables(tables, 7, SHARD_COUNTS);
  const named = SUBJECTS.filter((_, i) => i % 5 === 0);
  const optOuts = { namedDigest: '1', listDirectory: list.directory };
  const members = { body: { filter: { age: [{ exists: true }] } }, directory: null, listed: null };
  const ask = (optOutExempt, inForce) =>
    queryOf(members, { ...ALL_GRANTS, optOutExempt }, { sets, types: TYPES }, inForce);
  const queries = [ask(true, optOuts), ask(false, optOuts)];
  const { signal } = new AbortController();
  const namedOptOuts = new Set(named.map(toSubjectKey));
  const table = await TagTable.derive(queries, { store, firstShardCount: 1, signal, namedOptOuts }, folder);

  const all = tables[0].filter(({ age }) => age !== null).map(({ who }) => who);
  const optedIn = all.filter((who) => !named.includes(who) && SUBJECTS.indexOf(who) % 3 !== 0);
  expect(await table.count(queries)).toEqual([all.length, optedIn.length]);
  expect(await membersOf(table, queries[1])).toEqual(all.sort());

  // One more opt-out outdates the size, and no cursor through the members.
  const later = ask(false, { ...optOuts, namedDigest: '2' });
  expect(table.canAnswer(later)).toBe(false);
  expect(later.sizeBasis).not.toBe(queries[1].sizeBasis);
  expect(later.basis).toBe(queries[1].basis);
  await table.close();
});

test('filters at the limits of size run', async () => {
  const tables = SETS.map((types, i) => randomRows(types, 50 + i));
  const { sets } = await storeTables(tables, 5, SHARD_COUNTS);
  const upTo = (length, make) => Array.from({ length }, (_, i) => make(i));
  const queries = [
    { age: upTo(19_000, (i) => i) },
    { $or: upTo(1000, (i) => ({ age: [i] })) },
    { serial: upTo(5000, (i) => ({ prefix: `s${i}` })) },
    { serial: [{ wildcard: '*s'.repeat(500) }] },
  ].map((filter) => filterQuery(filter, sets));
  const table = await derive(queries);
  const small = tables[0].filter(({ age }) => [0, 1, 2, 18].includes(age)).length;
  expect(await table.count(queries)).toEqual([
    small,
    small,
    tables[1].filter(({ serial }) => serial).length,
    0,
  ]);
  await table.close();
});

test('a test that many values pass, or many fail, is counted rightly', async () => {
  const [others] = randomRows(SETS[1], 61);
  const rows = SUBJECTS.map((who, i) => ({ ...others, who, serial: i < 110 ? `${'ab'[i % 2]}${i}` : null }));
  const tables = SETS.map((types, i) => (i === 1 ? rows : randomRows(types, 60 + i)));
  const { sets } = await storeTables(tables, 6, SHARD_COUNTS);
  const tests = [{ prefix: 'a' }, { 'anything-but': ['a0', 'b1'] }, { 'anything-but': { prefix: 'a' } }];
  const queries = tests.map((each) => filterQuery({ serial: [each] }, sets));
  const table = await derive(queries);
  expect(await table.count(queries)).toEqual([55, 108, 55]);
  await table.close();
});

test('text that SQL cannot hold is refused', () => {
  const filter = { serial: [{ 'anything-but': { prefix: '\ud83d' } }] };
  expect(() => checkAudience({ filter }, ALL_GRANTS, TYPES)).toThrow('half of a surrogate pair');
  const long = { serial: [{ wildcard: '*s'.repeat(501) }] };
  expect(() => checkAudience({ filter: long }, ALL_GRANTS, TYPES)).toThrow('at most 1000');
});
