/**
 * Shares units among a group's members. In order of priority: each resource is balanced within one,
 * members' totals are as even as that allows, and as few units as possible change hands.
 *
 * Every member that knows a resource gets its even share, so the only choice is who gets the spares:
 *
 *   resource ──takes a spare──▶ member ──gives one up──▶ another resource ──▶ … ──▶ least loaded member
 *
 * Each spare is placed along the cheapest such path (a minimum-cost flow), so the placement so far is
 * always the best possible. A greedy choice is not: it moves units again in the round after a handover.
 */

export interface Unit {
  resource: string;
  partition: number;
}

export interface Candidate {
  id: string;
  /** The partition count of each resource that the member knows. */
  resources: Record<string, number>;
  /** Those of its resources that it gets only if no member without this reservation knows them. */
  lastResortFor?: string[];
  /** What it holds, as of the assignment of `generation`. */
  claims: Unit[];
  generation: number;
}

export interface Assignment {
  /** What to hold. A unit on its way from one member to another is in nobody's list. */
  units: Unit[];
  /** Claims that another member's claim has beaten. */
  lost: Unit[];
}

interface Member extends Assignment {
  candidate: Candidate;
  load: number;
  spares: Set<Resource>;
}

interface Resource {
  name: string;
  count: number;
  /** The members that share it, each with the partitions that it holds. */
  holdings: Map<Member, number[]>;
}

export function unitKey({ resource, partition }: Unit): string {
  return `${partition} ${resource}`;
}

function evenShare(resource: Resource): number {
  return Math.floor(resource.count / resource.holdings.size);
}

/** A spare is free for a member that would otherwise have to give a unit up. */
function spareCost(resource: Resource, held: number[] = []): number {
  return held.length > evenShare(resource) ? 0 : 1;
}

function placeSpare(start: Resource): void {
  const resourceSteps = new Map<Resource, { cost: number; from?: Member }>([[start, { cost: 0 }]]);
  const memberSteps = new Map<Member, { cost: number; from: Resource }>();
  // A set visits what is added while it is iterated, which makes it Bellman-Ford's queue.
  const queue = new Set([start]);
  for (const resource of queue) {
    queue.delete(resource);
    const costSoFar = resourceSteps.get(resource)?.cost ?? 0;
    for (const [member, held] of resource.holdings) {
      const cost = costSoFar + spareCost(resource, held);
      if (member.spares.has(resource) || cost >= (memberSteps.get(member)?.cost ?? Infinity)) continue;
      memberSteps.set(member, { cost, from: resource });
      for (const other of member.spares) {
        const onward = cost - spareCost(other, other.holdings.get(member));
        if (onward >= (resourceSteps.get(other)?.cost ?? Infinity)) continue;
        resourceSteps.set(other, { cost: onward, from: member });
        queue.add(other);
      }
    }
  }

  const [[end]] = [...memberSteps].sort(([a, toA], [b, toB]) => a.load - b.load || toA.cost - toB.cost);
  end.load++;
  for (let taker: Member | undefined = end; taker; ) {
    const resource: Resource = memberSteps.get(taker)?.from ?? start;
    taker.spares.add(resource);
    taker = resourceSteps.get(resource)?.from;
    taker?.spares.delete(resource);
  }
}

function findResources(members: Member[]): Map<string, Resource> {
  const resources = new Map<string, Resource>();
  for (const member of members) {
    for (const [name, count] of Object.entries(member.candidate.resources)) {
      const resource = resources.get(name) ?? { name, count, holdings: new Map() };
      resource.count = Math.max(resource.count, count);
      resource.holdings.set(member, []);
      resources.set(name, resource);
    }
  }
  for (const { name, holdings } of resources.values()) {
    const lastResorts = [...holdings.keys()].filter(({ candidate }) =>
      candidate.lastResortFor?.includes(name),
    );
    if (lastResorts.length < holdings.size) for (const member of lastResorts) holdings.delete(member);
  }
  return resources;
}

/** Settles every claim, the newest generation first, and returns the keys of the units that are held. */
function settleClaims(members: Member[], resources: Map<string, Resource>): Set<string> {
  const claimed = new Set<string>();
  for (const member of members.toSorted((a, b) => b.candidate.generation - a.candidate.generation)) {
    for (const unit of member.candidate.claims) {
      const resource = resources.get(unit.resource);
      if (claimed.has(unitKey(unit))) member.lost.push(unit);
      else if (resource && unit.partition < resource.count)
        resource.holdings.get(member)?.push(unit.partition);
      claimed.add(unitKey(unit));
    }
  }
  return claimed;
}

function handOut(resource: Resource, claimed: Set<string>): void {
  const unitAt = (partition: number): Unit => ({ resource: resource.name, partition });
  const free = Array.from({ length: resource.count }, (_, partition) => unitAt(partition)).filter(
    (unit) => !claimed.has(unitKey(unit)),
  );
  for (const [member, held] of resource.holdings) {
    const quota = evenShare(resource) + Number(member.spares.has(resource));
    const kept = held.slice(0, quota).map(unitAt);
    member.units = member.units.concat(kept, free.splice(0, quota - kept.length));
  }
}

/** One round. Once members have given up what it leaves out, the next round moves nothing more. */
export function assign(candidates: readonly Candidate[]): Map<string, Assignment> {
  const members = candidates.map(
    (candidate): Member => ({ candidate, load: 0, spares: new Set(), units: [], lost: [] }),
  );
  const resources = findResources(members);
  const claimed = settleClaims(members, resources);
  for (const resource of resources.values()) {
    for (const member of resource.holdings.keys()) member.load += evenShare(resource);
  }
  for (const resource of resources.values()) {
    for (let spares = resource.count % resource.holdings.size; spares > 0; spares--) placeSpare(resource);
  }
  for (const resource of resources.values()) handOut(resource, claimed);
  return new Map(members.map(({ candidate, units, lost }) => [candidate.id, { units, lost }]));
}
