import fc from 'fast-check';
import { expect, test } from 'vitest';
import { assign, unitKey } from './assignor.ts';

const unit = (resource, partition) => ({ resource, partition });
const range = (count) => Array.from({ length: count }, (_, index) => index);
const NAMES = ['shards', '7/signalling', '__proto__'];

/** Members that each know some resources, and units that some of them hold, known or not. */
const groups = fc
  .record({
    known: fc.array(fc.subarray(NAMES), { minLength: 1, maxLength: 4 }),
    owners: fc.tuple(...NAMES.map(() => fc.array(fc.nat(5), { maxLength: 9 }))),
  })
  .map(({ known, owners }) =>
    known.map((names, index) => ({
      id: `m${index}`,
      generation: 1,
      resources: Object.fromEntries(names.map((name) => [name, owners[NAMES.indexOf(name)].length])),
      claims: NAMES.flatMap((name, n) =>
        owners[n].flatMap((owner, p) => (owner === index ? [unit(name, p)] : [])),
      ),
    })),
  );

const holds = (property) => fc.assert(fc.property(groups, property), { seed: 11, numRuns: 1500 });
const knows = (member, name) => Object.hasOwn(member.resources, name);
const countOf = (units, name) => units.filter(({ resource }) => resource === name).length;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function round(members) {
  const result = assign(members);
  return members.map((member) => ({ ...member, claims: result.get(member.id).units }));
}

function moves(before, after) {
  return sum(
    before.map((member, index) => {
      const kept = new Set(after[index].claims.map(unitKey));
      return member.claims.filter((claim) => !kept.has(unitKey(claim))).length;
    }),
  );
}

/** Tries every balanced share, and returns the least sum of squared totals, then the fewest moves. */
function bestByBruteForce(members) {
  let options = [{ totals: members.map(() => 0), kept: 0 }];
  for (const name of NAMES) {
    const takers = members.filter((member) => knows(member, name));
    if (takers.length === 0) continue;
    const count = takers[0].resources[name];
    const shares = range(2 ** members.length)
      .map((mask) =>
        members.map((m, i) => (knows(m, name) ? Math.floor(count / takers.length) + ((mask >> i) & 1) : 0)),
      )
      .filter((share) => sum(share) === count);
    options = options.flatMap(({ totals, kept }) =>
      shares.map((share) => ({
        totals: totals.map((total, i) => total + share[i]),
        kept: kept + sum(members.map((m, i) => Math.min(share[i], countOf(m.claims, name)))),
      })),
    );
  }
  const claimed = sum(members.map(({ claims }) => claims.length));
  return options
    .map(({ totals, kept }) => [sum(totals.map((total) => total ** 2)), claimed - kept])
    .sort((a, b) => a[0] - b[0] || a[1] - b[1])[0];
}

test('a unit is never given to one member while another holds it', () => {
  holds((members) => {
    const holder = new Map(members.flatMap(({ id, claims }) => claims.map((claim) => [unitKey(claim), id])));
    const given = round(members).flatMap(({ id, claims }) => claims.map((claim) => [unitKey(claim), id]));
    expect(new Map(given).size).toBe(given.length);
    for (const [key, id] of given) expect(holder.get(key) ?? id).toBe(id);
  });
});

test('after two rounds each resource is shared within one, among those who know it', () => {
  holds((members) => {
    const settled = round(round(members));
    for (const name of NAMES) {
      const takers = settled.filter((member) => knows(member, name));
      const counts = takers.map(({ claims }) => countOf(claims, name));
      const all = settled.flatMap(({ claims }) => claims).filter(({ resource }) => resource === name);
      expect(all.map(({ partition }) => partition).sort()).toEqual(range(takers[0]?.resources[name] ?? 0));
      expect(sum(counts)).toBe(all.length);
      expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
    }
  });
});

test('totals are as even, and moves as few, as in the best of all balanced shares', () => {
  holds((members) => {
    const settled = round(round(members));
    const evenness = sum(settled.map(({ claims }) => claims.length ** 2));
    expect([evenness, moves(members, settled)]).toEqual(bestByBruteForce(members));
  });
});

test('only the first round takes anything away', () => {
  holds((members) => {
    const first = round(members);
    expect(moves(first, round(round(first.toReversed())).toReversed())).toBe(0);
  });
});

test('a stale claim loses to that of a newer generation', () => {
  const claims = [unit('shards', 0)];
  const result = assign([
    { id: 'zombie', generation: 3, resources: { shards: 2 }, claims },
    { id: 'owner', generation: 5, resources: { shards: 2 }, claims },
  ]);
  expect(result.get('owner')).toEqual({ units: claims, lost: [] });
  expect(result.get('zombie')).toEqual({ units: [unit('shards', 1)], lost: claims });
});

test('a resource has the largest count that any member reports', () => {
  const members = [2, 6].map((count) => ({
    id: `m${count}`,
    generation: 1,
    resources: { a: count },
    claims: [],
  }));
  expect(round(members).map(({ claims }) => claims.length)).toEqual([3, 3]);
});

test('a last resort gives a resource up to any other member, and shares it only with its like', () => {
  const member = (id, claims, lastResortFor) => ({
    id,
    generation: 1,
    resources: { shards: 2, feed: 2 },
    claims,
    lastResortFor,
  });
  const held = (...members) => [...assign(members).values()].map(({ units }) => units.map(unitKey));
  const [first, second] = [0, 1].map((partition) => [unit('shards', partition), unit('feed', partition)]);
  expect(held(member('a', first, ['shards']), member('b', second))).toEqual([
    ['0 feed'],
    ['1 shards', '1 feed'],
  ]);
  expect(held(member('a', first.slice(1), ['shards']), member('b', second))).toEqual([
    ['0 feed'],
    ['1 shards', '0 shards', '1 feed'],
  ]);
  expect(held(member('a', first, ['shards']), member('b', second, ['shards']))).toEqual([
    ['0 shards', '0 feed'],
    ['1 shards', '1 feed'],
  ]);
});
