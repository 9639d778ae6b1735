// Closed ranges, each with a value, found by a number that they hold.
//
//              [18,35] reach 99           A treap: in order of (min, max) from left to right, and a heap by
//             ╱                ╲          priority, which keeps it shallow. A node's `reach` is the greatest
//   [0,17] reach 17     [60,99] reach 99  max beneath it, so a search skips the subtrees that end too soon.

interface Node<Value> {
  readonly min: number;
  readonly max: number;
  readonly value: Value;
  readonly priority: number;
  reach: number;
  left: Tree<Value>;
  right: Tree<Value>;
}

type Tree<Value> = Node<Value> | null;

export class RangeTree<Value> {
  private root: Tree<Value> = null;
  private priority = 1;

  get isEmpty(): boolean {
    return this.root === null;
  }

  get(min: number, max: number): Value | undefined {
    let node = this.root;
    while (node && (node.min !== min || node.max !== max)) {
      node = precedes(node, min, max) ? node.right : node.left;
    }
    return node?.value;
  }

  /** The range must not be in the tree yet. */
  add(min: number, max: number, value: Value): void {
    // A fixed scrambled sequence (Park and Miller's) balances as well as chance does, and repeats exactly.
    this.priority = (this.priority * 48271) % 0x7fffffff;
    const node = { min, max, value, priority: this.priority, reach: max, left: null, right: null };
    const [before, after] = split(this.root, min, max);
    this.root = join(join(before, node), after);
  }

  delete(min: number, max: number): void {
    this.root = without(this.root, min, max);
  }

  /** Appends the values of the ranges that hold `point`. */
  collect(point: number, out: Value[]): void {
    collect(this.root, point, out);
  }
}

function collect<Value>(tree: Tree<Value>, point: number, out: Value[]): void {
  for (let node = tree; node !== null && node.reach >= point; node = node.right) {
    collect(node.left, point, out);
    if (node.min > point) return;
    if (node.max >= point) out.push(node.value);
  }
}

function precedes(node: Node<unknown>, min: number, max: number): boolean {
  return node.min < min || (node.min === min && node.max < max);
}

function link<Value>(node: Node<Value>, left: Tree<Value>, right: Tree<Value>): Node<Value> {
  node.left = left;
  node.right = right;
  node.reach = Math.max(node.max, left?.reach ?? -Infinity, right?.reach ?? -Infinity);
  return node;
}

function split<Value>(tree: Tree<Value>, min: number, max: number): [Tree<Value>, Tree<Value>] {
  if (!tree) return [null, null];
  if (precedes(tree, min, max)) {
    const [before, after] = split(tree.right, min, max);
    return [link(tree, tree.left, before), after];
  }
  const [before, after] = split(tree.left, min, max);
  return [before, link(tree, after, tree.right)];
}

function join<Value>(before: Tree<Value>, after: Tree<Value>): Tree<Value> {
  if (!before || !after) return before ?? after;
  return before.priority > after.priority
    ? link(before, before.left, join(before.right, after))
    : link(after, join(before, after.left), after.right);
}

function without<Value>(tree: Tree<Value>, min: number, max: number): Tree<Value> {
  if (!tree) return null;
  if (tree.min === min && tree.max === max) return join(tree.left, tree.right);
  return precedes(tree, min, max)
    ? link(tree, tree.left, without(tree.right, min, max))
    : link(tree, without(tree.left, min, max), tree.right);
}
