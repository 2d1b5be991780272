// Nested arrays and plain objects, such as a model's parameters.

export type Tree<T> = T | readonly Tree<T>[] | { readonly [key: string]: Tree<T> };

/** The structure of `S`, with every `From` in it replaced by a `To`. */
export type Mapped<S, From, To> = S extends From ? To : { [K in keyof S]: Mapped<S[K], From, To> };

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Copies the structure, passing each leaf and its dotted path through `change`. */
export function mapTree(tree: unknown, change: (leaf: unknown, path: string) => unknown, path = ""): unknown {
  const child = (value: unknown, key: string | number) => mapTree(value, change, path ? `${path}.${key}` : `${key}`);
  if (Array.isArray(tree)) return tree.map(child);
  if (!isPlain(tree)) return change(tree, path);
  return Object.fromEntries(Object.entries(tree).map(([key, value]) => [key, child(value, key)]));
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
