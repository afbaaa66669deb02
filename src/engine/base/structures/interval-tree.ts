/** The strings from `from` up to but not including `to`. */
interface Interval {
  readonly from: string;
  readonly to: string;
}

interface Node<T> extends Interval {
  readonly item: T;
  /** Orders intervals that begin alike. */
  readonly serial: number;
  readonly priority: number;
  /** The highest `to` here or below. */
  reach: string;
  left: Node<T> | undefined;
  right: Node<T> | undefined;
}

/** Finds the intervals that hold a string, in time that grows with their number and only the logarithm of the rest. */
export class IntervalTree<T> {
  #root: Node<T> | undefined;
  #lastSerial = 0;

  /** Returns the function that removes it. */
  add({ from, to }: Interval, item: T): () => void {
    const serial = ++this.#lastSerial;
    const node = { from, to, item, serial, priority: scramble(serial), reach: to, left: undefined, right: undefined };
    const [below, above] = split(this.#root, from, serial);
    this.#root = join(join(below, node), above);
    return () => {
      const [before, rest] = split(this.#root, from, serial);
      this.#root = join(before, split(rest, from, serial + 1)[1]);
    };
  }

  /** Appends the items of the intervals that hold the point. */
  collect(point: string, found: T[]): void {
    collectFrom(this.#root, point, found);
  }
}

// The tree is a treap: in order by where the intervals begin, and a heap by priorities that look random.

function scramble(serial: number): number {
  const mixed = Math.imul(serial ^ (serial >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b) >> 1;
}

function withChildren<T>(node: Node<T>, left: Node<T> | undefined, right: Node<T> | undefined): Node<T> {
  node.left = left;
  node.right = right;
  node.reach = node.to;
  if (left && left.reach > node.reach) node.reach = left.reach;
  if (right && right.reach > node.reach) node.reach = right.reach;
  return node;
}

/** The nodes that come before that place, and the others. */
function split<T>(node: Node<T> | undefined, from: string, serial: number): [Node<T> | undefined, Node<T> | undefined] {
  if (!node) return [undefined, undefined];
  if (node.from < from || (node.from === from && node.serial < serial)) {
    const [below, above] = split(node.right, from, serial);
    return [withChildren(node, node.left, below), above];
  }
  const [below, above] = split(node.left, from, serial);
  return [below, withChildren(node, above, node.right)];
}

function join<T>(below: Node<T> | undefined, above: Node<T> | undefined): Node<T> | undefined {
  if (!below || !above) return below ?? above;
  return below.priority > above.priority
    ? withChildren(below, below.left, join(below.right, above))
    : withChildren(above, join(below, above.left), above.right);
}

function collectFrom<T>(root: Node<T> | undefined, point: string, found: T[]): void {
  for (let node = root; node && point < node.reach; node = node.right) {
    collectFrom(node.left, point, found);
    if (point < node.from) return;
    if (point < node.to) found.push(node.item);
  }
}
