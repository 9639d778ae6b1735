/** What a fence costs while it is in use. It is stored with the fence, so that no check has to read a shape. */
import { type Box, boxAroundBoxes, boxesMeet } from '../../../shared/geo/box.ts';
import { arcBetween, KILOMETERS_PER_DEGREE } from '../../../shared/geo/sphere.ts';

export interface Footprint {
  /** The part of all subjects that are in it, if they are spread evenly over the cells. */
  share: number;
  /** Whether the share comes from its size on the ground, for want of cells to count. */
  isGuess: boolean;
  /** They cover the fence, and no two of them meet. */
  boxes: Box[];
  /** Around the boxes. Missing for a list of which no cell is known. */
  bounds?: Box;
}

/** A smaller table is a trial's, in which one small fence may hold half of the cells. It counts as this many. */
const MIN_TABLE_CELLS = 1000;
/** Without cells to count, a fence of this size is taken to hold everyone. */
const CITY_SQUARE_KILOMETERS = 1000;
const MAX_BOXES = 16;

function squareKilometersOf({ minLon, minLat, maxLon, maxLat }: Box): number {
  const lat = (minLat + maxLat) / 2;
  return (maxLon - minLon) * arcBetween(0, lat, 1, lat) * (maxLat - minLat) * KILOMETERS_PER_DEGREE ** 2;
}

/** Joins the boxes that meet, so that a fence counts once over any position. */
function joined(boxes: readonly Box[]): Box[] {
  const apart: Box[] = [];
  for (let box of boxes) {
    const meeting = (): number => apart.findIndex((other) => boxesMeet(box, other));
    for (let at = meeting(); at >= 0; at = meeting()) box = boxAroundBoxes([box, ...apart.splice(at, 1)]);
    apart.push(box);
  }
  return apart;
}

/** Joins the two nearest boxes until few enough are left. */
function fewBoxes(all: readonly Box[]): Box[] {
  const span = (a: Box, b: Box): number =>
    Math.max(a.maxLon, b.maxLon) -
    Math.min(a.minLon, b.minLon) +
    (Math.max(a.maxLat, b.maxLat) - Math.min(a.minLat, b.minLat));
  let boxes = joined(all);
  while (boxes.length > MAX_BOXES) {
    let [first, second] = boxes;
    for (let i = 1; i < boxes.length; i++) {
      for (let j = 0; j < i; j++) {
        if (span(boxes[i], boxes[j]) < span(first, second)) [first, second] = [boxes[i], boxes[j]];
      }
    }
    boxes = joined([
      ...boxes.filter((box) => box !== first && box !== second),
      boxAroundBoxes([first, second]),
    ]);
  }
  return boxes;
}

export function footprintOf(allBoxes: readonly Box[], cellCount: number, tableSize: number): Footprint {
  const ofCells = cellCount / Math.max(tableSize, MIN_TABLE_CELLS);
  // Events with their own lon and lat fall in a fence whatever the table says.
  const lacksCells = cellCount === 0 || tableSize < MIN_TABLE_CELLS;
  const ground = joined(allBoxes).reduce((sum, box) => sum + squareKilometersOf(box), 0);
  const ofGround = lacksCells ? ground / CITY_SQUARE_KILOMETERS : 0;
  const boxes = fewBoxes(allBoxes);
  return {
    share: Math.min(1, Math.max(ofCells, ofGround)),
    isGuess: ofGround > ofCells,
    boxes,
    bounds: boxes.length > 0 ? boxAroundBoxes(boxes) : undefined,
  };
}
