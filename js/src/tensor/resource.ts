// Ownership of the core's objects: disposal, scopes, and finalisers for what is never disposed.
import { checked, FUNCTION, instanceOf } from "../core/arguments.js";
import type { Context } from "../runtime/context.js";
import { heldBy } from "./holdings.js";

// The symbol that compilers of `using` fall back on, where the engine has none.
(Symbol as { dispose: symbol }).dispose ??= Symbol.for("Symbol.dispose");

const scopes: Set<Resource>[] = [];

/** Something that holds memory of a context until it is disposed. */
export class Resource implements Disposable {
  /** @internal How many resources have been made so far. */
  static made = 0;
  /** @internal */
  readonly serial = ++Resource.made;
  #handle: number;
  readonly #release: () => void;

  /** @internal `release` names the C function that frees it; "" if it is borrowed. */
  constructor(readonly context: Context, handle: number, release: string) {
    this.#handle = handle;
    this.#release = releaser(context, release, handle);
    context.finalisers.register(this, this.#release, this);
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return "Resource";
  }

  /** @internal Its address in the core. */
  get handle(): number {
    if (!this.#handle) throw new Error("used after it was disposed, or after its scope ended: return it from the scope, or keep it");
    return this.#handle;
  }

  /** @internal */
  get disposed(): boolean {
    return !this.#handle;
  }

  /** Frees it now. A second call does nothing. */
  dispose(): void {
    if (!this.#handle) return;
    this.#handle = 0;
    this.context.finalisers.unregister(this);
    this.#release();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

// `x[0] = 1` would only add a property. This proxy at the end of the prototype chain refuses it.
Object.setPrototypeOf(Resource.prototype, new Proxy({}, {
  set(target, key, value, receiver) {
    if (typeof key === "string" && /^-?\d/.test(key))
      throw new TypeError(`cannot assign to [${key}]: use setIndex, setSlice or put, or a Variable's assign or assignRows`);
    return Reflect.set(target, key, value, receiver);
  },
}));

// Made outside the constructor, so that the closure cannot hold the resource alive.
const releaser = (context: Context, name: string, handle: number) => () => {
  if (name) context.call(name, handle);
};

/** Gives `resource` to the innermost scope, if there is one. */
export function track(resource: Resource): void {
  scopes.at(-1)?.add(resource);
}

/** Takes a tensor out of its scope: it lives until it is disposed or collected. */
export const keep = checked("keep", { tensor: instanceOf("a tensor", Resource) }, <T extends Resource>(resource: T): T => {
  for (const owned of scopes) owned.delete(resource);
  return resource;
});

/**
 * Runs `body`, and frees the tensors that it made, except those that it returns, alone or in arrays,
 * Maps and objects. It frees none if it returns an object with #private fields, which may hold any.
 * A scope cannot span an await.
 */
export const scope = checked("scope", { body: FUNCTION }, <T>(body: () => T): T => {
  const owned = new Set<Resource>();
  scopes.push(owned);
  try {
    const result = body();
    if (result instanceof Promise) throw new TypeError("a scope cannot span an await: return the tensor, then read it");
    for (const leaf of heldBy(result) ?? owned) {
      if (owned.delete(leaf as Resource)) scopes.at(-2)?.add(leaf as Resource);
    }
    return result;
  } finally {
    scopes.pop();
    for (const resource of owned) resource.dispose();
  }
});
