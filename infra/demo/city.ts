/**
 * An invented city, on open sea in the Atlantic: a square of towers, offices in the middle, a lake to
 * the north-east, and homes all around. Its numbers have the unassigned country code 999.
 */
import { Dice } from './dice.ts';

/** Metres east and north of the centre. */
export interface Point {
  x: number;
  y: number;
}

export interface Person {
  index: number;
  msisdn: string;
  dice: Dice;
  home: Point;
  work: Point;
  isVisitor: boolean;
  isPrepaid: boolean;
}

const SEED = 1;
const POPULATION = 2400;
const CENTRE = { lon: -30, lat: 30 };
const METERS_PER_DEGREE = 111_195;
const TOWER_SPACING_METERS = 400;
/** Towers from the centre to each edge. */
const REACH = 10;
const CITY_RADIUS_METERS = 3600;
const OFFICES_RADIUS_METERS = 1200;

export const LAKE: Point = { x: 2000, y: 1600 };
export const LAKE_RADIUS_METERS = 600;

export function pointNear(centre: Point, radiusMeters: number, dice: Dice, question: string): Point {
  const distance = radiusMeters * Math.sqrt(dice.fraction(`${question} distance`));
  const angle = 2 * Math.PI * dice.fraction(`${question} angle`);
  return { x: centre.x + distance * Math.cos(angle), y: centre.y + distance * Math.sin(angle) };
}

function homeOf(dice: Dice): Point {
  for (let attempt = 0; ; attempt++) {
    const home = pointNear({ x: 0, y: 0 }, CITY_RADIUS_METERS, dice.of(attempt), 'home');
    if (Math.hypot(home.x - LAKE.x, home.y - LAKE.y) > 2 * LAKE_RADIUS_METERS) return home;
  }
}

export function inventPeople(seed = SEED): Person[] {
  return Array.from({ length: POPULATION }, (_, index) => {
    const dice = new Dice(seed).of(index);
    return {
      index,
      msisdn: String(99_910_000_000 + index),
      dice,
      home: homeOf(dice),
      work: pointNear({ x: 0, y: 0 }, OFFICES_RADIUS_METERS, dice, 'work'),
      isVisitor: dice.chance('visitor', 0.08),
      isPrepaid: dice.chance('prepaid', 0.5),
    };
  });
}

/** The id of the nearest tower. */
export function cellAt({ x, y }: Point): string {
  const line = (meters: number): number =>
    REACH + Math.max(-REACH, Math.min(REACH, Math.round(meters / TOWER_SPACING_METERS)));
  return `${4100 + line(y)}-${100 + line(x)}`;
}

export function cellsCsv(): string {
  const rows = ['cell,lon,lat'];
  for (let row = -REACH; row <= REACH; row++) {
    for (let column = -REACH; column <= REACH; column++) {
      const tower = { x: column * TOWER_SPACING_METERS, y: row * TOWER_SPACING_METERS };
      const lon = CENTRE.lon + tower.x / (METERS_PER_DEGREE * Math.cos((CENTRE.lat * Math.PI) / 180));
      const lat = CENTRE.lat + tower.y / METERS_PER_DEGREE;
      rows.push(`${cellAt(tower)},${lon.toFixed(6)},${lat.toFixed(6)}`);
    }
  }
  return `${rows.join('\n')}\n`;
}

/** A visitor is another operator's customer, and so has no tags. */
export function tagsCsv(people: readonly Person[]): string {
  const rows = people
    .filter(({ isVisitor }) => !isVisitor)
    .map(({ msisdn, dice, isPrepaid }) => [
      msisdn,
      dice.between('age', 18, 75),
      dice.pick('segment', ['basic', 'basic', 'family', 'family', 'business', 'premium']),
      isPrepaid ? 'prepaid' : 'postpaid',
      dice.pick('allowance', [1000, 2000, 5000, 20_000]),
    ]);
  return `${['msisdn,age,segment,billing,allowanceMb', ...rows].join('\n')}\n`;
}
