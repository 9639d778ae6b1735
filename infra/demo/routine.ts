/**
 * A person's day, shortened to half an hour so that there is something to watch. It has 60 steps of
 * 30 seconds, and starts at another time for each person:
 *
 *     0 ─ home ─ 12 ─▶ 22 ─ work ─ 38 ─▶ 44 ─ lake, or still work ─ 52 ─▶ 60
 */
import { LAKE, LAKE_RADIUS_METERS, type Person, type Point, pointNear } from './city.ts';
import type { Dice } from './dice.ts';

export const STEP_SECONDS = 30;
export const STEPS_PER_DAY = 60;
/** A number is opened on its first day, given up on `LAST_DAY`, and later goes to a new customer. */
const LIFE_DAYS = 64;
export const LAST_DAY = 60;

export type Whereabouts = 'city' | 'region' | 'abroad';

/** One step of one person. */
export interface Moment {
  person: Person;
  day: number;
  step: number;
  /** Days since the account was opened. */
  lifeDay: number;
  today: Dice;
  now: Dice;
}

/** `turn` counts steps since the epoch. */
export function momentOf(person: Person, turn: number): Moment {
  const ownTurn = turn + person.dice.between('phase', 0, LIFE_DAYS * STEPS_PER_DAY - 1);
  const day = Math.floor(ownTurn / STEPS_PER_DAY);
  const step = ownTurn % STEPS_PER_DAY;
  const today = person.dice.of(day);
  return { person, day, step, lifeDay: day % LIFE_DAYS, today, now: today.of(step) };
}

export function whereaboutsOf({ person, today }: Moment): Whereabouts {
  if (today.chance('travels', person.isVisitor ? 0.5 : 0.08)) {
    return !person.isVisitor && today.chance('abroad', 0.3) ? 'abroad' : 'region';
  }
  return 'city';
}

export function positionOf({ person: { home, work }, step, today }: Moment): Point {
  const evening = today.chance('lake', 0.4) ? pointNear(LAKE, LAKE_RADIUS_METERS, today, 'shore') : work;
  const stops: [step: number, place: Point][] = [
    [0, home],
    [12, home],
    [22, work],
    [38, work],
    [44, evening],
    [52, evening],
    [STEPS_PER_DAY, home],
  ];
  const next = stops.findIndex(([arrival]) => arrival > step);
  const [[start, from], [end, to]] = [stops[next - 1], stops[next]];
  const share = (step - start) / (end - start);
  return { x: from.x + share * (to.x - from.x), y: from.y + share * (to.y - from.y) };
}
