// The arguments of a compiled function: the tensors in them, and a key for all the rest.
import { Tensor } from "../tensor/tensor.js";
import { entriesOf, isInstance, reachable, rebuild, type Entry } from "../tensor/tree.js";

const identities = new WeakMap<object, number>();
const symbols = new Map<symbol, number>();
let identified = 0;

/** Equal for the same primitive, or the very same object. */
export function identityOf(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value !== "symbol" && Object(value) !== value) return `${typeof value} ${Object.is(value, -0) ? "-0" : value}`;
  const known = (typeof value === "symbol" ? symbols : identities) as Map<unknown, number>;
  if (!known.has(value)) known.set(value, ++identified);
  return `#${known.get(value)}`;
}

const holdsTensors = (node: unknown) => [...reachable(node)].some((each) => each instanceof Tensor);

function leafKey(leaf: unknown): string {
  if (!ArrayBuffer.isView(leaf) && !(leaf instanceof ArrayBuffer)) return identityOf(leaf);
  throw new TypeError("compile: a recording cannot follow the contents of a typed array; pass tensor(array)");
}

/** Equal for trees that differ only in tensors to which `tensorKey` gives equal keys. It meets each tensor in turn. */
export function keyOf(tree: unknown, tensorKey: (tensor: Tensor) => string): string {
  const seen = new Map<unknown, number>();
  function visit(node: unknown): string {
    if (node instanceof Tensor) return tensorKey(node);
    const entries = entriesOf(node);
    if (!entries) return leafKey(node);
    if (seen.has(node)) return `@${seen.get(node)}`;
    seen.set(node, seen.size);
    // An instance that is passed on as it is may differ from another in its private fields.
    const type = isInstance(node) && !holdsTensors(node) ? node : Object.getPrototypeOf(node);
    return `${identityOf(type)}{${entries.map(([key, child]) => `${identityOf(key)}:${visit(child)}`)}}`;
  }
  return visit(tree);
}

/** Copies the parts that hold tensors, and meets those in the order that `keyOf` does. */
export function replaceTensors(tree: unknown, replace: (tensor: Tensor) => Tensor): unknown {
  const copies = new Map<unknown, unknown>();
  function visit(node: unknown): unknown {
    if (node instanceof Tensor) return replace(node);
    if (!holdsTensors(node)) return node;
    if (!copies.has(node)) {
      copies.set(node, undefined);
      copies.set(node, rebuild(node, entriesOf(node)!.map(([key, child]): Entry => [key, visit(child)])));
    }
    if (!copies.get(node)) throw new RangeError("compile: an argument refers back to an object that holds it");
    return copies.get(node);
  }
  return visit(tree);
}
