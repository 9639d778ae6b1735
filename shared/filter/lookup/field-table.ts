import {
  comparable,
  type FilterDocument,
  isScalar,
  type Route,
  readFieldOnce,
  type Scalar,
  scalarsAt,
} from '../document.ts';
import { type TextView, viewOf } from '../value-test.ts';
import { AffixTable } from './affix-table.ts';
import type { Key, KeyPart } from './anchors.ts';
import { PieceTable } from './piece-table.ts';
import { RangeTree } from './range-tree.ts';

type TextKey = Key & { kind: 'text' };

/** The texts that are all looked for in the same part of a value. */
interface TextTable<Target> {
  readonly size: number;
  get(text: string): Target | undefined;
  set(text: string, target: Target): void;
  delete(text: string): void;
  collect(value: string, out: Target[]): void;
}

class WholeTexts<Target> extends Map<string, Target> {
  collect(value: string, out: Target[]): void {
    const target = this.get(value);
    if (target !== undefined) out.push(target);
  }
}

function newTextTable<Target>(part: KeyPart): TextTable<Target> {
  if (part === 'whole') return new WholeTexts();
  return part === 'piece' ? new PieceTable() : new AffixTable(part);
}

/** The keys of one field, each leading to a target. Its memory follows the keys that it has now. */
export class FieldTable<Target> {
  private readonly route: Route;
  private readonly values = new Map<Scalar, Target>();
  private readonly ranges = new RangeTree<Target>();
  private readonly texts: { view: TextView; part: KeyPart; table: TextTable<Target> }[] = [];

  constructor(route: Route) {
    this.route = route;
  }

  get isEmpty(): boolean {
    return this.values.size === 0 && this.ranges.isEmpty && this.texts.length === 0;
  }

  get(key: Key): Target | undefined {
    if (key.kind === 'value') return this.values.get(key.value);
    if (key.kind === 'range') return this.ranges.get(key.min, key.max);
    return this.texts[this.placeOf(key)]?.table.get(key.text);
  }

  add(key: Key, target: Target): void {
    if (key.kind === 'value') this.values.set(key.value, target);
    else if (key.kind === 'range') this.ranges.add(key.min, key.max, target);
    else {
      const { view, part, text } = key;
      if (this.placeOf(key) < 0) this.texts.push({ view, part, table: newTextTable(part) });
      this.texts[this.placeOf(key)].table.set(text, target);
    }
  }

  delete(key: Key): void {
    if (key.kind === 'value') this.values.delete(key.value);
    else if (key.kind === 'range') this.ranges.delete(key.min, key.max);
    else {
      const place = this.placeOf(key);
      this.texts[place]?.table.delete(key.text);
      if (this.texts[place]?.table.size === 0) this.texts.splice(place, 1);
    }
  }

  /** Appends the targets of the keys that the document has. A list of values may give a target twice. */
  collect(document: FilterDocument, probe: number, out: Target[]): void {
    const field = readFieldOnce(document, this.route, probe);
    if (field === undefined) return;
    if (isScalar(field)) {
      this.collectValue(field, out);
      return;
    }
    const values = Array.isArray(field) && field.every(isScalar) ? field : scalarsAt(document, this.route);
    for (const value of values) this.collectValue(comparable(value), out);
  }

  private collectValue(value: Scalar, out: Target[]): void {
    const equal = this.values.get(value);
    if (equal !== undefined) out.push(equal);
    if (typeof value === 'number') this.ranges.collect(value, out);
    if (typeof value !== 'string') return;

    for (const { view, table } of this.texts) {
      const text = viewOf(value, view);
      if (text !== undefined) table.collect(text, out);
    }
  }

  private placeOf({ view, part }: TextKey): number {
    return this.texts.findIndex((each) => each.view === view && each.part === part);
  }
}
