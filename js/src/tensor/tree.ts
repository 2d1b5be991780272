// Nested arrays, Maps and objects, such as a model's parameters.
import { ANYTHING, checked, FUNCTION, RECORD } from "../core/arguments.js";

export type Tree<T> = T | readonly Tree<T>[] | ReadonlyMap<unknown, Tree<T>> | { readonly [key: string]: Tree<T> };

/** The structure of `S`, with every `From` in it replaced by a `To`. */
export type Mapped<S, From, To> = S extends From ? To
  : S extends Map<infer K, infer V> ? Map<K, Mapped<V, From, To>>
  : S extends (...args: never[]) => unknown ? S
  : { [K in keyof S]: Mapped<S[K], From, To> };

export type Entry = [key: unknown, child: unknown];

/** Whether it is an object of some class, and no mere container. */
export function isInstance(node: unknown): boolean {
  if (!RECORD.test(node)) return false;
  const prototype = Object.getPrototypeOf(node);
  return prototype !== null && Object.getPrototypeOf(prototype) !== null;
}

/** Undefined for a leaf. The library's own classes have a `Symbol.toStringTag`, which makes them leaves. */
export function entriesOf(node: unknown): Entry[] | undefined {
  if (Array.isArray(node) || node instanceof Map) return [...node.entries()];
  if (node instanceof Set) return [...[...node].entries()];
  return RECORD.test(node) ? Object.entries(node as object) : undefined;
}

/** The copies that `rebuild` made of objects. They lack the #private fields of their class. */
export const copies = new WeakSet<object>();

/** A node of the same class, with other children. */
export function rebuild(node: unknown, entries: Entry[]): unknown {
  const children = entries.map(([, child]) => child);
  const prototype = Object.getPrototypeOf(node);
  if (Array.isArray(node)) return Object.setPrototypeOf(children, prototype);
  if (node instanceof Map) return Object.setPrototypeOf(new Map(entries), prototype);
  if (node instanceof Set) return Object.setPrototypeOf(new Set(children), prototype);
  const properties = Object.getOwnPropertyDescriptors(node as Record<string, unknown>);
  for (const [key, value] of entries) properties[key as string] = { value, writable: true, enumerable: true, configurable: true };
  const copy = Object.create(prototype, properties);
  if (isInstance(copy)) copies.add(copy);
  return copy;
}

/** Everything in the tree, each object once, so it may have cycles. */
export function reachable(tree: unknown): Set<unknown> {
  const found = new Set([tree]);
  for (const node of found) {
    for (const [, child] of entriesOf(node) ?? []) if (typeof child === "object") found.add(child);
  }
  return found;
}

const isValue = (node: unknown) => ["Tensor", "Variable"].includes((node as Record<symbol, string>)?.[Symbol.toStringTag]);
const holdsValues = (node: unknown) => [...reachable(node)].some(isValue);

type Change = (leaf: unknown, path: string, inInstance: boolean) => unknown;

/**
 * Copies the structure, passing each leaf and its dotted path through `change`. The leaves of a class
 * instance are its tensors and variables: its other fields, such as sizes, stay as they are.
 */
export function mapTree(tree: unknown, change: Change): unknown {
  const above = new Set<unknown>();
  function visit(node: unknown, path: string, inInstance: boolean): unknown {
    if (inInstance && !holdsValues(node)) return node;
    const instance = isInstance(node);
    const entries = instance && !holdsValues(node) ? undefined : entriesOf(node);
    if (!entries) return change(node, path, inInstance);
    if (above.has(node)) throw new RangeError(`"${path}" refers back to an object that holds it`);
    above.add(node);
    const children = entries.map(([key, child]): Entry =>
      [key, visit(child, path ? `${path}.${String(key)}` : String(key), inInstance || instance)]);
    above.delete(node);
    return rebuild(node, children);
  }
  return visit(tree, "", false);
}

/** The leaves, by dotted path. */
export function named<T>(tree: Tree<T>): Map<string, T> {
  const found = new Map<string, T>();
  mapTree(tree, (leaf, path) => {
    if (found.has(path)) throw new RangeError(`two leaves have the name "${path}"`);
    found.set(path, leaf as T);
  });
  return found;
}

export function leaves<T>(tree: Tree<T>): T[] {
  const found: T[] = [];
  mapTree(tree, (leaf) => found.push(leaf as T));
  return found;
}

/** The structure of `tree`, with `values` as its leaves. */
export function refill(tree: unknown, values: readonly unknown[]): unknown {
  let next = 0;
  return mapTree(tree, () => values[next++]);
}

/** The leaves of a tree of type `S`. Those of a class of your own are its tensors and variables. */
export type Leaf<S> = S extends ReadonlyMap<unknown, infer V> ? Leaf<V>
  : S extends readonly (infer V)[] ? Leaf<V>
  : S extends { readonly [Symbol.toStringTag]: string } | Disposable ? S
  : S extends (...args: never[]) => unknown ? never
  : S extends object ? Leaf<S[keyof S]>
  : S;

/** A tree like `tree`, of `f` applied to each leaf and to the leaf at the same path of each of `others`. */
export const treeMap = checked("treeMap", { f: FUNCTION, tree: ANYTHING, "...others": ANYTHING },
  <S, Others extends unknown[], To>(
    f: (leaf: Leaf<S>, ...others: { [K in keyof Others]: Leaf<Others[K]> }) => To, tree: S, ...others: Others
  ) => {
    const rest = others.map((other, i) => {
      const [own, found] = [named(tree), named(other)];
      const odd = [...own.keys(), ...found.keys()].find((path) => own.has(path) !== found.has(path));
      if (odd !== undefined) throw new RangeError(`treeMap: of trees 1 and ${i + 2}, only one has a leaf at "${odd}"`);
      return found;
    });
    return mapTree(tree, (leaf, path) => f(leaf as Leaf<S>, ...(rest.map((found) => found.get(path)) as never))) as Mapped<S, Leaf<S>, To>;
  });
