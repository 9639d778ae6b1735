import {
  comparable,
  type FilterDocument,
  isScalar,
  type Route,
  readFieldOnce,
  type Scalar,
  scalarsAt,
} from '../../../shared/filter/document.ts';
import { type TextPart, type TextView, viewOf } from '../../../shared/filter/value-test.ts';
import type { Key } from './anchors.ts';
import { RangeTree } from './range-tree.ts';

type TextKey = Key & { kind: 'text' };

/** Pieces of text that are all cut from a value in the same way, so that one look-up serves them. */
interface TextTable<Target> {
  readonly view: TextView;
  readonly part: TextPart;
  readonly length: number;
  readonly targets: Map<string, Target>;
}

/** The keys of one field, each leading to a target. Nothing is kept for a key once it is deleted. */
export class FieldTable<Target> {
  private readonly route: Route;
  private readonly values = new Map<Scalar, Target>();
  private readonly ranges = new RangeTree<Target>();
  private readonly texts: TextTable<Target>[] = [];

  constructor(route: Route) {
    this.route = route;
  }

  get isEmpty(): boolean {
    return this.values.size === 0 && this.ranges.isEmpty && this.texts.length === 0;
  }

  get(key: Key): Target | undefined {
    if (key.kind === 'value') return this.values.get(key.value);
    if (key.kind === 'range') return this.ranges.get(key.min, key.max);
    return this.textTable(key)?.targets.get(key.text);
  }

  add(key: Key, target: Target): void {
    if (key.kind === 'value') this.values.set(key.value, target);
    else if (key.kind === 'range') this.ranges.add(key.min, key.max, target);
    else {
      const { view, part, text } = key;
      const table = this.textTable(key);
      if (table) table.targets.set(text, target);
      else this.texts.push({ view, part, length: text.length, targets: new Map([[text, target]]) });
    }
  }

  delete(key: Key): void {
    if (key.kind === 'value') this.values.delete(key.value);
    else if (key.kind === 'range') this.ranges.delete(key.min, key.max);
    else {
      const table = this.textTable(key);
      table?.targets.delete(key.text);
      if (table?.targets.size === 0) this.texts.splice(this.texts.indexOf(table), 1);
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

    for (const { view, part, length, targets } of this.texts) {
      const text = viewOf(value, view);
      if (text === undefined || text.length < length) continue;
      const start = part === 'suffix' ? text.length - length : 0;
      const target = targets.get(part === 'whole' ? text : text.slice(start, start + length));
      if (target !== undefined) out.push(target);
    }
  }

  private textTable({ view, part, text }: TextKey): TextTable<Target> | undefined {
    return this.texts.find(
      (table) => table.view === view && table.part === part && table.length === text.length,
    );
  }
}
