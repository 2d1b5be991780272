// Finds the objects that a scope's result refers to, so that the scope does not free them.
import { tagOf } from "../core/arguments.js";
import { copies } from "./tree.js";

/** Objects that are not searched: they hold no tensor that a scope could own. */
const isLeaf = (node: object) => ArrayBuffer.isView(node) || ["Tensor", "Variable", "Resource", "Context"].includes(tagOf(node));

const hiding = new WeakMap<object, boolean>();

/** Only the text of a class tells that it has #private fields. */
function hasPrivateFields(prototype: object | null): boolean {
  if (!prototype) return false;
  if (!hiding.has(prototype)) {
    const type = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
    const own = typeof type === "function" && /\.#[^\s"'`]/.test(Function.prototype.toString.call(type));
    hiding.set(prototype, own || hasPrivateFields(Object.getPrototypeOf(prototype)));
  }
  return hiding.get(prototype)!;
}

/** The values that an object holds, found without running its getters. */
function childrenOf(node: object): unknown[] {
  if (Array.isArray(node)) return Object.values(node);
  const values = Reflect.ownKeys(node).map((key) => Object.getOwnPropertyDescriptor(node, key)?.value);
  return node instanceof Map || node instanceof Set ? [values, [...node.keys()], [...node.values()]].flat() : values;
}

/** Every object that `root` leads to, or undefined if some of them cannot be seen. */
export function heldBy(root: unknown): Set<unknown> | undefined {
  const found = new Set([root]);
  for (const node of found as Set<object>) {
    if (Object(node) !== node || isLeaf(node)) continue;
    if (!copies.has(node) && hasPrivateFields(Object.getPrototypeOf(node))) return undefined;
    for (const child of childrenOf(node)) if (Object(child) === child) found.add(child);
  }
  return found;
}
