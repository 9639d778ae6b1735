/** Enter, dwell and exit. Nothing is indexed or scheduled: what is due is found by looking at every visit. */
import { iso, offer } from './gate.ts';

function isInside(world, { cells, box }, event) {
  const point = event.point ?? world.cells[event.cell];
  if (cells) return cells.includes(event.cell);
  return box[0] <= point[0] && point[0] <= box[2] && box[1] <= point[1] && point[1] <= box[3];
}

const watchers = (world, kind, fence) =>
  world.active().filter((each) => world.kindOf(each) === kind && each.body.params.fences.includes(fence.id));

const byId = (world) =>
  [...world.fences.values()].filter(({ isUsed }) => isUsed).sort((a, b) => (a.id < b.id ? -1 : 1));

const dwellMs = (subscription, visit) => visit.enteredAt + subscription.body.params.seconds * 1000;

function fire(world, subscription, fence, visit, timeMs, ending = {}) {
  const shown = { enteredAt: iso(visit.enteredAt), lastSeenAt: iso(visit.lastSeenAt), ...ending };
  if (visit.alreadyInside) shown.alreadyInside = true;
  offer(world, subscription, visit.subject, timeMs, { fence: fence.id, visit: shown, event: visit.fields });
}

function begin(world, fence, event, enteredAt, alreadyInside) {
  const { subject, fields, timeMs } = event;
  // `dwells` has, by subscription, 'done' or 'on return'.
  const visit = { subject, fields, enteredAt, lastSeenAt: timeMs, alreadyInside, dwells: new Map() };
  fence.visits.set(subject, visit);
  for (const subscription of watchers(world, 'enter', fence)) {
    if (!alreadyInside || subscription.body.includePresent)
      fire(world, subscription, fence, visit, enteredAt);
  }
}

function comeBack(world, fence, visit, timeMs) {
  visit.leftAt = undefined;
  world.saw('return in grace');
  for (const subscription of watchers(world, 'dwell', fence)) {
    if (visit.dwells.get(subscription) !== 'on return') continue;
    // A late event may show that the subject was back before the dwell fell due.
    visit.dwells.delete(subscription);
    if (dwellMs(subscription, visit) > timeMs) continue;
    visit.dwells.set(subscription, 'done');
    world.saw('dwell on return');
    fire(world, subscription, fence, visit, timeMs);
  }
}

function end(world, fence, visit, timeMs) {
  const ending =
    visit.leftAt === undefined ? { reason: 'silence' } : { reason: 'left', leftAt: iso(visit.leftAt) };
  world.saw(ending.reason);
  fence.visits.delete(visit.subject);
  for (const each of watchers(world, 'exit', fence)) fire(world, each, fence, visit, timeMs, ending);
}

const endMs = ({ body }, { leftAt, lastSeenAt }) =>
  leftAt === undefined ? lastSeenAt + body.silenceSeconds * 1000 : leftAt + body.graceSeconds * 1000;

/** Dwells due before `putOffFromMs` have had their turn. Nobody leaves before entering, even by a late event. */
function leave(world, fence, visit, timeMs, putOffFromMs) {
  if (!visit || visit.leftAt !== undefined) return;
  Object.assign(visit, { leftAt: Math.max(timeMs, visit.enteredAt), putOffFromMs });
  if (fence.body.graceSeconds === 0) end(world, fence, visit, visit.leftAt);
}

export function move(world, event, isLate) {
  if (!(event.point ?? world.cells[event.cell])) return world.saw('no position');
  world.positions.set(event.subject, event);
  for (const fence of byId(world)) {
    const visit = fence.visits.get(event.subject);
    if (!isInside(world, fence.body, event)) {
      leave(world, fence, visit, event.timeMs, isLate ? world.clockMs : event.timeMs + 1);
    } else if (!visit) begin(world, fence, event, event.timeMs, false);
    else {
      visit.lastSeenAt = event.timeMs;
      if (visit.leftAt !== undefined) comeBack(world, fence, visit, event.timeMs);
    }
  }
}

export function visitTimers(world) {
  const timers = [];
  for (const fence of byId(world)) {
    for (const visit of fence.visits.values()) {
      for (const subscription of watchers(world, 'dwell', fence)) {
        const dueMs = dwellMs(subscription, visit);
        if (visit.dwells.has(subscription)) continue;
        const run = () => {
          visit.dwells.set(subscription, visit.leftAt === undefined ? 'done' : 'on return');
          if (visit.leftAt === undefined) fire(world, subscription, fence, visit, dueMs);
        };
        timers.push({ dueMs, rank: 1, run });
      }
      const dueMs = endMs(fence, visit);
      const run = () => end(world, fence, visit, dueMs);
      timers.push({ dueMs, rank: 2, run });
    }
  }
  return timers;
}

/** A fence has visits only while a subscription uses it. Returns the ids of those that have just come into use. */
export function followUses(world) {
  const users = [...world.subscriptions.values()].filter(({ paused }) => paused === false || paused === true);
  const taken = [];
  for (const fence of world.fences.values()) {
    const isUsed = users.some(({ body }) => body.params.fences?.includes(fence.id));
    if (isUsed && !fence.isUsed) taken.push(fence.id);
    if (isUsed && fence.hasLostVisits) world.saw('used again');
    if (!isUsed && fence.visits.size > 0) fence.hasLostVisits = true;
    if (!isUsed) fence.visits.clear();
    fence.isUsed = isUsed;
  }
  return taken;
}

/** After a fence has changed or come into use, or the cell table has changed. */
export function rejudge(world, fenceId?) {
  for (const fence of byId(world).filter(({ id }) => id === (fenceId ?? id))) {
    for (const visit of fence.visits.values()) {
      if (endMs(fence, visit) >= world.clockMs) continue;
      world.saw('cut short');
      end(world, fence, visit, world.clockMs);
    }
    for (const [subject, event] of world.positions) {
      if (world.clockMs - event.timeMs >= fence.body.silenceSeconds * 1000) continue;
      const visit = fence.visits.get(subject);
      const inside = isInside(world, fence.body, event);
      if (inside && !visit) {
        world.saw('already inside');
        begin(world, fence, event, world.clockMs, true);
      } else if (inside && visit.leftAt !== undefined) {
        visit.lastSeenAt = event.timeMs;
        comeBack(world, fence, visit, world.clockMs);
      } else if (!inside && visit && visit.leftAt === undefined) {
        world.saw('fenced out');
        leave(world, fence, visit, world.clockMs, world.clockMs);
      }
    }
  }
}

/** A subscription that is new, or newly edited, has missed the dwells that are past, and only those. */
export function skipPastDwells(world, subscription) {
  for (const fence of byId(world)) {
    if (!watchers(world, 'dwell', fence).includes(subscription)) continue;
    for (const visit of fence.visits.values()) {
      const dueMs = dwellMs(subscription, visit);
      const isPutOff = visit.leftAt !== undefined && dueMs >= visit.putOffFromMs;
      if (dueMs >= world.clockMs) visit.dwells.delete(subscription);
      else visit.dwells.set(subscription, isPutOff ? 'on return' : 'done');
    }
  }
}

export function announceVisits(world, subscription, fence, timeMs) {
  const kind = world.kindOf(subscription);
  for (const visit of fence.visits.values()) {
    if (kind === 'dwell' && visit.dwells.get(subscription) !== 'done') continue;
    world.saw(`present ${kind}`);
    fire(world, subscription, fence, visit, timeMs);
  }
}
